"""Hopper's forms: TMA, wgmma and clusters."""

from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np
import torch

from helpers import TensorMap
from tests.ptxemu.hardware.bounds import EXACT, Bound
from tests.ptxemu.hardware.launches import Launch, kernel_file


@dataclass(frozen=True)
class OnHopper(Launch):
    counted: bool = False
    box: tuple = ()  # the box and swizzle of a tensor map, which is the second argument

    def kernel(self, arch=None):
        kernel = super().kernel("sm_90a")
        return _WithMap(kernel, *self.box) if self.box else kernel


@dataclass
class _WithMap:
    kernel: object
    box: tuple
    swizzle: int

    def __getitem__(self, shape):
        return lambda first, tensor, *rest: self.kernel[shape](
            first, TensorMap(tensor, self.box, self.swizzle), *rest
        )


def _words(count):
    return torch.zeros(count, dtype=torch.int32)


def _whole(draws, shape, dtype, most=4):
    return draws.ints(prod(shape), -most, most + 1).to(dtype).view(shape)


def _box_case(name, shape, box, corner, swizzle=0, dtype=torch.int32, skip=0, how=0):
    """Dimensions are in torch's order."""

    def arguments(draws):
        tensor = _whole(draws, shape, dtype, 100)
        at = torch.tensor([*corner[::-1], 0, 0, 0, 0][:5], dtype=torch.int32)
        if name == "load_box":
            return [_words(1024), tensor, at, len(shape), skip, prod(box) * tensor.itemsize]
        tile = _whole(draws, (4096 // tensor.itemsize,), dtype, 100).view(torch.int32)
        return [tile, tensor, at, len(shape), skip, how]

    label = f"{box} at {corner} of {shape} {dtype}, swizzle {swizzle}, skip {skip}, how {how}"
    return OnHopper(kernel_file("tma"), name, (1, 32), arguments, label=label, box=(box, swizzle))


def boxes():
    for name in ("load_box", "store_box"):
        for rank in range(1, 6):
            shape, box = (3, 2, 4, 5, 24)[-rank:], (2, 2, 3, 4, 8)[-rank:]
            yield _box_case(name, shape, box, (1, 0, 1, 1, 4)[-rank:])
            yield _box_case(name, shape, box, (2, 1, 2, 3, 20)[-rank:], 32)
        for swizzle, skip in product((32, 64, 128), (0, 128, 384)):
            box = 11, swizzle // 2
            yield _box_case(name, (20, 72), box, (12, 16), swizzle, torch.half, skip)
        yield _box_case(name, (6, 64), (4, 64), (1, 16), 64, torch.uint8)
        yield _box_case(name, (6, 18), (4, 16), (1, 4), 128, torch.float64)
        for swizzle, width in (128, 16), (128, 4), (64, 8), (32, 4):  # rows under the swizzle
            yield _box_case(name, (12, 24), (9, width), (1, 4), swizzle)
    yield _box_case("load_box", (9, 40), (8, 32), (-3, -8), 128)
    yield _box_case("load_box", (9, 40), (8, 32), (50, 0), 128)
    for how, dtype in product((1, 2, 3), (torch.int32, torch.half, torch.bfloat16, torch.float32)):
        if how == 1 or dtype != torch.float32:
            yield _box_case("store_box", (9, 24), (8, 16), (3, 16), 0, dtype, how=how)


def bulk():
    def case(name, shape, arguments, **more):
        return OnHopper(kernel_file("tma"), name, shape, arguments, **more)

    def halves(draws, count):
        return (draws.ints(2 * count, 1, 60) * (draws.ints(2 * count, 0, 2) * 2 - 1)).half()

    yield case("stretches", (1, 32), lambda d: [halves(d, n).view(torch.int32) for n in (256, 260)])
    yield case(
        "multicast",
        (8, 32),
        lambda d: [_words(8192), _whole(d, (12, 32), torch.int32), d.ints(96, 0, 99)],
        box=((8, 32), 128),
    )
    yield case("built_map", (1, 32), lambda d: [_words(1024), _whole(d, (240,), torch.float32)])


def clusters():
    def case(name, shape, arguments):
        return OnHopper(kernel_file("clusters"), name, shape, arguments)

    masks = torch.from_numpy(np.array([2**32 - 1, 0xFF00, 0x8000_0000, 0x0101_0106], np.uint32))
    yield case("places", ((4, 6, 2), 1), lambda d: [_words(480)])
    yield case("histogram", (8, 96), lambda d: [_words(256), d.ints(768, 0, 128)])
    yield case("through_global", (4, 64), lambda d: [_words(256), _words(256)])
    yield case("ring", (6, 64), lambda d: [_words(1536), d.ints(384, 0, 99)])
    yield case("library_copies", (1, 64), lambda d: [_words(256), d.ints(400, 0, 99)])
    yield case("store_matrices", (1, 32), lambda d: [_words(768), d.ints(128, 0, 2**31)])
    yield case("elections", (1, 128), lambda d: [_words(128), masks])


_DTYPES = {"f16": torch.half, "bf16": torch.bfloat16, "tf32": torch.float32, "s8": torch.int8}
_WGMMA = """
#include <stdint.h>
#include <cuda_fp16.h>
__device__ float number(uint32_t r, char sums) {
    return sums == 's' ? int(r) : sums == 'f' ? __uint_as_float(r)
         : __low2float(*(half2*)&r) + 3 * __high2float(*(half2*)&r);
}
__global__ void multiply(float* out, const uint32_t* data, uint64_t a, uint64_t b, int add) {
    __shared__ __align__(1024) uint32_t tile[10240];
    for (int i = threadIdx.x; i < 10240; i += blockDim.x) tile[i] = data[i];
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    uint64_t start = (__cvta_generic_to_shared(tile) & 0x3ffff) / 16;
    uint4 held = ((const uint4*)data)[threadIdx.x];
    out += threadIdx.x;
    BODY
}
"""


def _product(n, factors, sums, in_registers, tail):
    """Multiplies twice, and writes a weighted sum of each thread's registers."""
    count, k = n // (4 if sums == "f16" else 2), 32 // _DTYPES[factors].itemsize
    numbered = [f"%{i}" for i in range(count + 7)]
    a, b, add, *held = numbered[count:]
    a = f"{{{', '.join(held)}}}" if in_registers else a
    form = f"wgmma.mma_async.sync.aligned.m64n{n}k{k}.{sums}.{factors}.{factors}"
    outputs = ", ".join(f'"+r"(d[{i}])' for i in range(count))
    letter = "h" if sums == "f16" else sums[0]
    return f"""{{
    uint32_t d[{count}] = {{}};
    for (int turn = 0; turn < 2; ++turn)
        asm volatile("{{ .reg .pred p; setp.ne.b32 p, {add}, 0; wgmma.fence.sync.aligned;"
            "{form} {{{", ".join(numbered[:count])}}}, {a}, {b}, p{tail};"
            "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; }}" : {outputs}
            : "l"(a + start), "l"(b + start), "r"(add), "r"(held.x), "r"(held.y), "r"(held.z),
              "r"(held.w) : "memory");
    float total = 0;
    #pragma unroll
    for (int i = 0; i < {count}; ++i) total += (i + 1) * number(d[i], '{letter}');
    *out = total, out += blockDim.x;
    }}"""


def _descriptor(swizzle, start=0, leading=2048, stride=1024, base_offset=0):
    fields = start // 16 | leading // 16 << 16 | stride // 16 << 32 | base_offset << 49
    return fields | {0: 0, 128: 1, 64: 2, 32: 3}[swizzle] << 62


def _multiply(label, products, a, b, factors="f16", add=1, reals=False):
    def arguments(draws):
        dtype = _DTYPES[factors]
        count = 40960 // dtype.itemsize
        data = draws.floats(count).to(dtype) if reals else _whole(draws, (count,), dtype)
        return [torch.zeros(256 * len(products)), data.view(torch.int32), a, b, add]

    source, bound = _WGMMA.replace("BODY", "".join(products)), Bound(of_largest=2e-6)
    return OnHopper(source, "multiply", (1, 256), arguments, bound if reals else EXACT, label)


def wgmma():
    usual = _descriptor(128), _descriptor(128, 8192)
    every_n = [_product(n, "f16", "f32", False, ", 1, 1, 0, 0") for n in range(8, 257, 8)]
    yield _multiply("every N", every_n, *usual)
    tails = [f", 1, 1, {a}, {b}" for a in (0, 1) for b in (0, 1)]
    layouts = [_product(136, "f16", "f32", False, tail) for tail in tails]
    for swizzle in 0, 32, 64, 128:
        a, b = _descriptor(swizzle, 1024, 2048, 1024), _descriptor(swizzle, 4096, 3072, 1024)
        yield _multiply(f"swizzle {swizzle}", layouts, a, b)
        a, b = _descriptor(swizzle, 32, 512, 256), _descriptor(swizzle, 2048 + 32, 1024, 512)
        yield _multiply(f"swizzle {swizzle}, a step along K", layouts, a, b)
        a, b = _descriptor(swizzle, 384), _descriptor(swizzle, 2048 + 640)
        yield _multiply(f"swizzle {swizzle}, off its period", layouts, a, b)
        if swizzle:
            a, b = (
                _descriptor(swizzle, 384, base_offset=3),
                _descriptor(swizzle, 640, base_offset=5),
            )
            yield _multiply(f"swizzle {swizzle}, with a base offset", layouts, a, b)
    for factors, sums in ("f16", "f32"), ("f16", "f16"), ("bf16", "f32"), ("tf32", "f32"):
        transposes = ("", "") if factors == "tf32" else (", 1, 0", ", 1")
        products = [
            _product(24, factors, sums, held, f", {scales}{transposes[held]}")
            for held, scales in product((False, True), ("1, 1", "-1, 1", "1, -1", "-1, -1"))
        ]
        yield _multiply(f"{factors} into {sums}", products, *usual, factors)
        yield _multiply(f"{factors} into {sums}, not adding", products, *usual, factors, add=0)
        if sums == "f32":
            yield _multiply(f"{factors} fractions", products, *usual, factors, reals=True)
    yield _multiply("s8", [_product(32, "s8", "s32", held, "") for held in (0, 1)], *usual, "s8")
