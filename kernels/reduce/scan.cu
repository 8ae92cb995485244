// An inclusive scan in one pass, by Merrill and Garland's decoupled look-back.
#include "board.cuh"
#include "collectives.cuh"
#include "tile.cuh"

constexpr int WINDOWS = 2;      // a look-back sees this many times 32 notes at once
constexpr int BLOCKS = 3;       // that an SM's registers must hold
constexpr int AHEAD = 2 << 20;  // bytes, by which prefetching runs ahead of the loads

// Asks L2 for a tile that some block will soon want. DRAM then stays busy while blocks wait.
__device__ void prefetch(const float* x, long long n) {
    long long first = (long long)blockIdx.x * TILE + AHEAD / 4;
    if (first + TILE > n) return;
    for (int i = 32 * threadIdx.x; i < TILE; i += 32 * THREADS)  // once in every 128 bytes
        asm volatile("prefetch.global.L2 [%0];" :: "l"(x + first + i));
}

// The sum of all tiles before this one. A whole warp calls it, and reads a note with each lane.
// It adds forwards from the latest SO_FAR, one note at a time. So whichever note that is, the
// result is rounded as ((tile 0 + tile 1) + tile 2) + ..., and every run gives the same bits.
__device__ float look_back(Board board, int tile) {
    int lane = threadIdx.x % 32, start, gap;
    Note notes[WINDOWS];
    do {
        start = gap = -1;  // the places of the latest SO_FAR, and of the latest NOTHING
#pragma unroll
        for (int w = 0; w < WINDOWS; ++w)
            notes[w] = peek(board, SPACING * (tile - 32 * (WINDOWS - w) + lane));
#pragma unroll
        for (int w = 0; w < WINDOWS; ++w) {
            if (unsigned lanes = __ballot_sync(ALL, notes[w].kind == SO_FAR))
                start = 32 * w + 31 - __clz(lanes);
            if (unsigned lanes = __ballot_sync(ALL, notes[w].kind == NOTHING))
                gap = 32 * w + 31 - __clz(lanes);
        }
    } while (start <= gap);

    float sum = 0;
#pragma unroll
    for (int w = 0; w < WINDOWS; ++w) {
        if (32 * w + 31 < start) continue;
        float term = 32 * w + lane >= start ? notes[w].sum : 0;
#pragma unroll
        for (int from = 0; from < 32; ++from) sum += __shfl_sync(ALL, term, from);
    }
    return sum;
}

// `state` starts as zeros: the next ticket, and then the notes, each SPACING words after the last.
__global__ void __launch_bounds__(THREADS, BLOCKS)
scan_in_one_pass(float* out, const float* x, unsigned long long* state, long long n) {
    __shared__ int ticket;
    __shared__ float of_warp[THREADS / 32], before_tile;
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    Board board = state + SPACING;

    // Tiles go out in the order in which blocks start, so all that a block waits for have started.
    if (threadIdx.x == 0) ticket = atomicAdd(state, 1ull);
    prefetch(x, n);
    __syncthreads();
    int tile = ticket, length = length_of(tile, n);

    // A warp's stretch is VECTORS rows of 32 groups. First post the tile's sum: others wait for it.
    float4 mine[VECTORS];
    int first = warp * VECTORS * 32 + lane;
    load_groups(mine, x + (long long)tile * TILE, length, first, 32);
    float sum = 0;
#pragma unroll
    for (float4& v : mine) {
        v.y += v.x, v.z += v.y, v.w += v.z;
        sum += v.w;
    }
    sum = warp_sum(sum);
    if (lane == 0) of_warp[warp] = sum;
    __syncthreads();
    float own = warp_sum(lane < THREADS / 32 ? of_warp[lane] : 0);
    if (threadIdx.x == 0) post(board, SPACING * tile, OWN, own);

    // Scan within the tile, while the tiles before it post theirs.
    float before_row = warp_sum(lane < warp ? of_warp[lane] : 0);
#pragma unroll
    for (float4& v : mine) {
        float through = warp_scan(v.w), left = __shfl_up_sync(ALL, through, 1);
        float before = lane ? before_row + left : before_row;
        v = {before + v.x, before + v.y, before + v.z, before + v.w};
        before_row += __shfl_sync(ALL, through, 31);
    }

    if (warp == 0) {
        float before = look_back(board, tile);
        if (lane == 0) {
            post(board, SPACING * tile, SO_FAR, before + own);
            before_tile = before;
        }
    }
    __syncthreads();
    float before = before_tile;
#pragma unroll
    for (float4& v : mine) v = {before + v.x, before + v.y, before + v.z, before + v.w};
    store_groups(mine, out + (long long)tile * TILE, length, first, 32);
}
