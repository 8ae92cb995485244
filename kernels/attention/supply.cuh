// The Hopper kernel's switches, the order of its work, and the producer that supplies the tiles.
#pragma once
#include "hopper_ptx.cuh"
#include "running.cuh"

// A block has one producer warpgroup, and a consumer warpgroup for each 64 of its BM queries.
template <class T_, int D_, int BM_, int BN_, int STAGES_, bool OVERLAP_, bool TURNS_, bool LAZY_>
struct Schedule {
    using T = T_;
    static constexpr int D = D_, BM = BM_, BN = BN_, STAGES = STAGES_;
    static constexpr int CONSUMERS = BM / 64, THREADS = 128 + 128 * CONSUMERS;
    static constexpr bool OVERLAP = OVERLAP_, TURNS = TURNS_, LAZY = LAZY_;
    static_assert(BM == 128 || BM == 192, "two or three consumers");
};

// A ring as in lesson 6, of tiles of ROWS x D. A tile is one box for each 64 columns.
// The producer and each consumer count the tiles for themselves, in `t`.
template <class P, int ROWS, int STAGES>
struct TileRing {
    using Tile = typename P::T[P::D / 64][ROWS][64];
    alignas(1024) Tile tiles[STAGES];
    Barrier full[STAGES], empty[STAGES];

    __device__ void init() {
        for (int s = 0; s < STAGES; ++s) full[s].init(1), empty[s].init(4 * P::CONSUMERS);
    }

    __device__ void fill(unsigned t, const CUtensorMap& map, int head, int row) {
        empty[t % STAGES].wait(t / STAGES - 1);
        full[t % STAGES].arrive_and_expect(sizeof(Tile));
        #pragma unroll
        for (int box = 0; box < P::D / 64; ++box)
            tma_load(tiles[t % STAGES][box], map, head, row, 64 * box, full[t % STAGES]);
    }

    __device__ Tile& tile(unsigned t) { return tiles[t % STAGES]; }

    __device__ Tile& wait(unsigned t) {
        full[t % STAGES].wait(t / STAGES);
        return tile(t);
    }

    __device__ void release(unsigned t) {
        if (threadIdx.x % 32 == 0) empty[t % STAGES].arrive();
    }
};

template <class P>
struct Supply {
    TileRing<P, P::BM, 1> q;
    TileRing<P, P::BN, P::STAGES> k, v;
};

// A job is BM queries of one head. A head's jobs are numbered last, first, last but one, second...
// so that under a causal mask any two in a row are as much work as any other two.
// A block takes `run` jobs in a row, 1 or 2, and then skips those of the other blocks.
template <class P>
struct Jobs {
    unsigned heads, run;
    Mask mask;
    unsigned done = 0;
    int head, top, steps;

    __device__ bool next() {
        unsigned tiles = (mask.length - 1) / P::BM + 1;
        unsigned number = (done / run * gridDim.x + blockIdx.x) * run + done % run, place = number % tiles;
        head = number / tiles;
        top = (place % 2 ? place / 2 : tiles - 1 - place / 2) * P::BM;
        steps = mask.last_key(top + P::BM - 1) / P::BN + 1;
        ++done;
        return head < heads;
    }
};

// One thread fetches the tiles in the order of their use: keys are a step ahead of values.
template <class P>
__device__ void produce(Supply<P>& supply, const CUtensorMap& q, const CUtensorMap& k,
                        const CUtensorMap& v, Jobs<P> job) {
    for (unsigned t = 0; job.next();) {
        supply.q.fill(job.done - 1, q, job.head, job.top);
        supply.k.fill(t, k, job.head, 0);
        for (int step = 0; step < job.steps; ++step, ++t) {
            if (step + 1 < job.steps) supply.k.fill(t + 1, k, job.head, (step + 1) * P::BN);
            supply.v.fill(t, v, job.head, step * P::BN);
        }
    }
}
