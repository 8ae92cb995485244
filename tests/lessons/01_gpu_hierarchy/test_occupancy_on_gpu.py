"""The occupancy explorer's arithmetic against the CUDA driver's own answer."""

import pytest

from helpers import device, hardware, load
from helpers.devices import sm_of

# More live values than a thread has registers, so that -maxrregcount decides how many it uses.
HUNGRY = """
__global__ void hungry(float* x, int steps) {
#if STATIC
    __shared__ volatile char pad[STATIC];
    pad[threadIdx.x % STATIC] = steps;
#endif
    float v[LIVE];
    #pragma unroll
    for (int k = 0; k < LIVE; ++k) v[k] = x[k * blockDim.x + threadIdx.x];
    #pragma unroll 1
    for (int step = 0; step < steps; ++step) {
        #pragma unroll
        for (int k = 0; k < LIVE; ++k) v[k] = v[k] * v[(k + 1) % LIVE] + 1;
    }
    #pragma unroll
    for (int k = 0; k < LIVE; ++k) x[k * blockDim.x + threadIdx.x] = v[k];
}
"""
THREADS = [1, 31, 32, 33, 64, 96, 100, 128, 160, 192, 256, 320, 384, 512, 640, 768, 1000, 1024]
SHARED = [0, 1, 127, 1024, 5000, 6272, 6273, 16384, 32768, 45670, 49152, 49153, 65536, 115713]
# (the most registers, static shared bytes)
KERNELS = [(24, 0), (32, 0), (33, 0), (40, 100), (41, 0), (56, 0), (64, 4096), (65, 0), (72, 0)]
KERNELS += [(80, 0), (96, 0), (104, 20000), (128, 0), (129, 0), (168, 0), (169, 0), (255, 0)]


def hungry(registers, static):
    defines = {"LIVE": registers, "STATIC": static}
    return load(HUNGRY, defines, options=[f"--maxrregcount={registers}"]).hungry


def test_the_probe_uses_the_registers_and_shared_memory_that_it_is_given():
    kernel = hungry(41, 100)
    assert 32 < kernel.registers <= 41
    assert kernel.shared_bytes == 100


@pytest.mark.gpu
@pytest.mark.parametrize(("registers", "static"), KERNELS)
def test_occupancy_agrees_with_the_driver(registers, static):
    kernel, sm = hungry(registers, static), sm_of(device)
    assert registers - 8 <= kernel.registers <= registers
    room = hardware.generation(sm).shared_per_block - kernel.shared_bytes
    cases = [(t, shared) for t in THREADS for shared in [*SHARED, room] if shared <= room]
    ours = {
        (t, shared): hardware.occupancy(
            sm, t, kernel.registers, shared + kernel.shared_bytes
        ).blocks
        for t, shared in cases
    }
    assert ours == {case: kernel.resident_blocks(*case) for case in cases}
