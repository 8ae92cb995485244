#pragma once
// NVRTC has the functions built in.
#define RAND_MAX 2147483647
