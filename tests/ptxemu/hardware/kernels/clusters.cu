#include <cooperative_groups.h>
#include <cuda/barrier>
#include <stdint.h>

namespace cg = cooperative_groups;

__device__ uint32_t at(const void* shared) { return __cvta_generic_to_shared(shared); }

__device__ uint32_t in_block(int rank, const void* shared) {
    uint32_t address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(at(shared)), "r"(rank));
    return address;
}

__global__ void __cluster_dims__(2, 2, 2) places(int* out) {
    auto cluster = cg::this_cluster();
    __shared__ int mine;
    int block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    mine = block;
    cluster.sync();
    int* next = cluster.map_shared_rank(&mine, (cluster.block_rank() + 1) % cluster.num_blocks());
    dim3 inner = cluster.block_index(), outer = cg::this_grid().cluster_index(), size = cg::this_grid().dim_clusters();
    int found[] = {*next, int(cluster.block_rank()), int(cluster.query_shared_rank(next)), int(inner.x), int(inner.y),
                   int(inner.z), int(outer.x), int(outer.y), int(outer.z), int(size.x + 10 * size.y + 100 * size.z)};
    for (int i = 0; i < 10; ++i) out[10 * block + i] = found[i];
    cluster.sync();
}

__global__ void __cluster_dims__(4, 1, 1) histogram(int* out, const int* x) {
    auto cluster = cg::this_cluster();
    __shared__ int bins[32], top;
    if (threadIdx.x < 32) bins[threadIdx.x] = 0;
    if (threadIdx.x == 0) top = 0;
    cluster.sync();
    int value = x[blockIdx.x * blockDim.x + threadIdx.x];
    atomicAdd(cluster.map_shared_rank(bins, value / 32) + value % 32, 1);
    asm volatile("red.relaxed.cluster.shared::cluster.max.s32 [%0], %1;" ::"r"(in_block(value % 4, &top)), "r"(value) : "memory");
    cluster.sync();
    if (threadIdx.x < 32) out[blockIdx.x * 32 + threadIdx.x] = bins[threadIdx.x] + 1000 * top;
}

__global__ void __cluster_dims__(2, 1, 1) through_global(int* out, int* scratch) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    scratch[i] = 3 * i;
    cg::this_cluster().sync();
    out[i] = scratch[i ^ 127];
}

// Each block sends to the next: a bulk copy, a bulk reduction, and stores and sums that signal.
__global__ void __cluster_dims__(3, 1, 1) ring(int* out, const int* x) {
    __shared__ __align__(16) int outbox[64], inbox[256];
    __shared__ uint64_t full;
    int t = threadIdx.x, next = (blockIdx.x + 1) % 3;
    outbox[t] = x[blockIdx.x * 64 + t];
    for (int i = t; i < 256; i += 64) inbox[i] = i;
    if (t == 0) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(at(&full)));
    asm volatile("fence.proxy.async;" ::: "memory");
    cg::this_cluster().sync();
    uint32_t theirs = in_block(next, &full);
    if (t == 0) {
        asm volatile("mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64 _, [%0], 1152;" ::"r"(theirs) : "memory");
        asm volatile("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];"
                     ::"r"(in_block(next, inbox)), "r"(at(outbox)), "r"(theirs) : "memory");
        asm volatile("cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.add.s32 [%0], [%1], 128, [%2];"
                     ::"r"(in_block(next, inbox + 64)), "r"(at(outbox)), "r"(theirs) : "memory");
    }
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [%0], {%1, %2}, [%3];"
                 ::"r"(in_block(next, inbox + 128 + 2 * t)), "r"(outbox[t]), "r"(-t), "r"(theirs) : "memory");
    asm volatile("red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [%0], %1, [%2];"
                 ::"r"(in_block(next, inbox + 96 + t % 8)), "r"(outbox[t]), "r"(theirs) : "memory");
    for (int turn = 0, done = 0; !done && turn < 1000; ++turn)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], 0;"
                     "selp.b32 %0, 1, 0, p; }" : "=r"(done) : "r"(at(&full)) : "memory");
    for (int i = t; i < 256; i += 64) out[blockIdx.x * 256 + i] = inbox[i];
    cg::this_cluster().sync();
}

__global__ void library_copies(int* out, const int* x) {
    using Barrier = cuda::barrier<cuda::thread_scope_block>;
    __shared__ __align__(16) int tile[256];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ Barrier barrier;
    if (threadIdx.x == 0) {
        init(&barrier, blockDim.x);
        asm volatile("fence.proxy.async;" ::: "memory");
    }
    __syncthreads();
    cuda::memcpy_async(cg::this_thread_block(), tile, x, cuda::aligned_size_t<16>(512), barrier);
    barrier.arrive_and_wait();
    if (threadIdx.x == 0) cuda::device::memcpy_async_tx(tile + 128, x + 200, cuda::aligned_size_t<16>(512), barrier);
    barrier.wait(cuda::device::barrier_arrive_tx(barrier, 1, threadIdx.x == 0 ? 512 : 0));
    for (int i = threadIdx.x; i < 256; i += blockDim.x) out[i] = tile[255 - i];
}

#define STORE(FORM, REGISTERS, N) asm volatile("stmatrix.sync.aligned.m8n8." FORM ".shared.b16 [%0], " REGISTERS ";" \
    ::"r"(at(&rows[32 * N + (5 * lane + 3) % 32])), "r"(r.x), "r"(r.y), "r"(r.z), "r"(r.w) : "memory");

__global__ void store_matrices(int4* out, const int4* x) {
    __shared__ int4 rows[6 * 32];
    int lane = threadIdx.x;
    int4 r = x[lane];
    for (int i = 0; i < 6; ++i) rows[32 * i + lane] = {};
    __syncwarp();
    STORE("x1", "{%1}", 0) STORE("x2", "{%1, %2}", 1) STORE("x4", "{%1, %2, %3, %4}", 2)
    STORE("x1.trans", "{%1}", 3) STORE("x2.trans", "{%1, %2}", 4) STORE("x4.trans", "{%1, %2, %3, %4}", 5)
    __syncwarp();
    for (int i = 0; i < 6; ++i) out[32 * i + lane] = rows[32 * i + lane];
}

__global__ void elections(int* out, const unsigned* masks) {
    unsigned members = masks[threadIdx.x / 32], leader, chosen;
    if (members >> threadIdx.x % 32 & 1) {
        asm volatile("{ .reg .pred p; elect.sync %0|p, %2; selp.b32 %1, 1, 0, p; }" : "=r"(leader), "=r"(chosen) : "r"(members));
        out[threadIdx.x] = 100 * chosen + leader;
    }
}
