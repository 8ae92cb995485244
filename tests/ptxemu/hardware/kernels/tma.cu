#include <cuda.h>
#include <stdint.h>

constexpr int WORDS = 1024;

__device__ uint32_t at(const void* shared) { return __cvta_generic_to_shared(shared); }

// It gives up in the end, so that a wrong count of bytes cannot hang the card.
__device__ void wait(uint64_t* barrier, int parity) {
    for (int turn = 0, done = 0; !done && turn < 100000; ++turn)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2, 1000;"
                     "selp.b32 %0, 1, 0, p; }" : "=r"(done) : "r"(at(barrier)), "r"(parity) : "memory");
}

__device__ void begin(uint32_t* tile, const uint32_t* from, uint64_t* barrier) {
    for (int i = threadIdx.x; i < WORDS; i += blockDim.x) tile[i] = from ? from[i] : 0xEEEEEEEE;
    if (threadIdx.x == 0) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(at(barrier)));
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
}

__device__ void expect(uint64_t* barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(at(barrier)), "r"(bytes) : "memory");
}

__device__ void dump(uint32_t* out, const uint32_t* tile) {
    for (int i = threadIdx.x; i < WORDS; i += blockDim.x) out[blockIdx.x * WORDS + i] = tile[i];
}

__device__ void finish_stores() {
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

__device__ void cluster_sync() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

#define OPERANDS ::"r"(at(tile) + skip), "l"(&map), "r"(at(&barrier)), \
    "r"(c[0]), "r"(c[1]), "r"(c[2]), "r"(c[3]), "r"(c[4]) : "memory"
#define BY_RANK(FORM) \
    if (rank == 1) asm volatile(FORM("1d", "{%3}") OPERANDS); \
    if (rank == 2) asm volatile(FORM("2d", "{%3, %4}") OPERANDS); \
    if (rank == 3) asm volatile(FORM("3d", "{%3, %4, %5}") OPERANDS); \
    if (rank == 4) asm volatile(FORM("4d", "{%3, %4, %5, %6}") OPERANDS); \
    if (rank == 5) asm volatile(FORM("5d", "{%3, %4, %5, %6, %7}") OPERANDS);
#define LOAD(RANK, CORNER) \
    "cp.async.bulk.tensor." RANK ".shared::cluster.global.tile.mbarrier::complete_tx::bytes [%0], [%1, " CORNER "], [%2];"
#define STORE(RANK, CORNER) "cp.async.bulk.tensor." RANK ".global.shared::cta.bulk_group [%1, " CORNER "], [%0];"
#define REDUCE(NAME, RANK, CORNER) \
    "cp.reduce.async.bulk.tensor." RANK ".global.shared::cta." NAME ".tile.bulk_group [%1, " CORNER "], [%0];"
#define SHARED __shared__ __align__(1024) uint32_t tile[WORDS]; __shared__ uint64_t barrier

__global__ void load_box(uint32_t* out, const __grid_constant__ CUtensorMap map, const int* c, int rank, int skip, int bytes) {
    SHARED;
    begin(tile, nullptr, &barrier);
    if (threadIdx.x == 0) {
        expect(&barrier, bytes);
        BY_RANK(LOAD)
    }
    wait(&barrier, 0);
    dump(out, tile);
}

// `how` is 0 for a store, and then add, min and max.
__global__ void store_box(const uint32_t* from, const __grid_constant__ CUtensorMap map, const int* c, int rank, int skip, int how) {
    SHARED;
    begin(tile, from, &barrier);
    if (threadIdx.x) return;
    if (how == 0) { BY_RANK(STORE) }
    if (how == 1) asm volatile(REDUCE("add", "2d", "{%3, %4}") OPERANDS);
    if (how == 2) asm volatile(REDUCE("min", "2d", "{%3, %4}") OPERANDS);
    if (how == 3) asm volatile(REDUCE("max", "2d", "{%3, %4}") OPERANDS);
    finish_stores();
}

__global__ void __cluster_dims__(4, 1, 1) multicast(uint32_t* out, const __grid_constant__ CUtensorMap map, const uint32_t* line) {
    SHARED;
    begin(tile, nullptr, &barrier);
    cluster_sync();
    int rank = blockIdx.x % 4;
    if (threadIdx.x == 0) {
        expect(&barrier, (rank == 1 ? 0 : 1024) + (rank < 2 ? 256 : 0));
        if (rank == 1)
            asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                         " [%0], [%1, {%3, %4}], [%2], %5;" ::"r"(at(tile)), "l"(&map), "r"(at(&barrier)),
                         "r"(0), "r"(blockIdx.x), "h"(uint16_t(0b1101)) : "memory");
        if (rank == 3)
            asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                         " [%0], [%1], 256, [%2], %3;" ::"r"(at(tile + 512)), "l"(line + 4 * blockIdx.x),
                         "r"(at(&barrier)), "h"(uint16_t(0b0011)) : "memory");
    }
    wait(&barrier, 0);
    dump(out, tile);
    cluster_sync();
}

#define COMBINE(FORM, N) asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group." FORM " [%0], [%1], 64;" \
    ::"l"(out + 16 * N), "r"(at(tile + 16 * N)) : "memory");

// The inputs are small whole numbers as halves, so each word is also a normal float.
__global__ void stretches(uint32_t* out, const uint32_t* from) {
    SHARED;
    begin(tile, nullptr, &barrier);
    if (threadIdx.x == 0) {
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], 1024;" ::"l"(from));
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 1024, [%2];"
                     ::"r"(at(tile)), "l"(from + 4), "r"(at(&barrier)) : "memory");
        asm volatile("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%0], 1000;" ::"r"(at(&barrier)) : "memory");
        expect(&barrier, 56);
        asm volatile("mbarrier.complete_tx.relaxed.cta.shared::cta.b64 [%0], 32;" ::"r"(at(&barrier)) : "memory");
        wait(&barrier, 0);
        COMBINE("add.u32", 0) COMBINE("add.f32", 1) COMBINE("add.noftz.f16", 2) COMBINE("add.noftz.bf16", 3)
        COMBINE("min.s32", 4) COMBINE("max.u32", 5) COMBINE("min.f16", 6) COMBINE("max.bf16", 7)
        COMBINE("and.b32", 8) COMBINE("or.b64", 9) COMBINE("xor.b32", 10) COMBINE("inc.u32", 11)
        COMBINE("dec.u32", 12) COMBINE("add.u64", 13) COMBINE("add.f64", 14)
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 48;" ::"l"(out + 244), "r"(at(tile + 240)) : "memory");
        finish_stores();
    }
}

__device__ __align__(128) unsigned char built[128];

#define SET(FIELD, ...) asm volatile("tensormap.replace.tile." FIELD ".shared::cta.b1024.b32 [%0], " #__VA_ARGS__ ";" ::"r"(at(draft)) : "memory");

// As Triton does. The map skips every other row, and fills with NaN.
__global__ void built_map(uint32_t* out, const float* x) {
    SHARED;
    __shared__ __align__(128) uint32_t draft[32];
    draft[threadIdx.x] = 0;
    begin(tile, nullptr, &barrier);
    if (threadIdx.x == 0) {
        asm volatile("tensormap.replace.tile.global_address.shared::cta.b1024.b64 [%0], %1;" ::"r"(at(draft)), "l"(x) : "memory");
        asm volatile("tensormap.replace.tile.global_stride.shared::cta.b1024.b64 [%0], 0, %1;" ::"r"(at(draft)), "l"(80ll) : "memory");
        SET("rank", 1) SET("box_dim", 0, 16) SET("box_dim", 1, 8) SET("global_dim", 0, 20) SET("global_dim", 1, 12)
        SET("element_stride", 0, 1) SET("element_stride", 1, 2) SET("elemtype", 7) SET("interleave_layout", 0)
        SET("swizzle_mode", 2) SET("fill_mode", 1)
    }
    __syncwarp();
    asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;"
                 ::"l"(built), "r"(at(draft)) : "memory");
    asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(built) : "memory");
    __syncwarp();
    if (threadIdx.x == 0) {
        expect(&barrier, 256);
        asm volatile(LOAD("2d", "{8, 7}") ::"r"(at(tile)), "l"(built), "r"(at(&barrier)) : "memory");
    }
    wait(&barrier, 0);
    dump(out, tile);
}
