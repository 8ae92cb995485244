#pragma once
// C++17 has retired this word, which never changed what a kernel compiled to.
#define register
