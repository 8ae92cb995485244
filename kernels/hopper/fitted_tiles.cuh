// The switches of the fitted kernel, and how it cuts up the problem.
#pragma once
#include "stage.cuh"

// A block has a consumer warpgroup for each 64 of its BN columns, and then a producer warp.
// A team is DOWN x ACROSS blocks with neighbouring tiles, which share their loads. A cluster is SPLIT
// teams, which take the same tiles and split K. With SLICED, the grid's y splits K instead.
// With LOOP, a block takes several tiles.
template <class T_, int BM_, int BN_, int DOWN_, int ACROSS_, int SPLIT_, bool SLICED_, bool LOOP_>
struct Fit {
    using T = T_;
    static constexpr int BM = BM_, BN = BN_, DOWN = DOWN_, ACROSS = ACROSS_, SPLIT = SPLIT_;
    static constexpr bool SLICED = SLICED_, LOOP = LOOP_;
    static constexpr int TEAM = DOWN * ACROSS, CLUSTER = TEAM * SPLIT;
    static constexpr int STRIPS = BM / 8, CONSUMER_WARPS = BN / 16, CONSUMERS = 32 * CONSUMER_WARPS;
    static constexpr int LAG = BN == 64;  // a lone consumer leaves a batch running, as nobody else does
    static_assert((SPLIT > 1) + SLICED + LOOP <= 1, "a block whose tile is split takes no other");
};

// A block's place in its cluster.
template <class F>
struct Seat {
    unsigned rank = blockIdx.x % F::CLUSTER;
    unsigned part = rank / F::TEAM, down = rank % F::DOWN, across = rank / F::DOWN % F::ACROSS;

    __device__ uint16_t my_column() const { return ((1 << F::DOWN) - 1) << (rank - down); }
    __device__ uint16_t my_row() const { return ((1 << F::TEAM) - 1) / ((1 << F::DOWN) - 1) << (part * F::TEAM + down); }
    __device__ unsigned twin(unsigned other_part) const { return other_part * F::TEAM + rank % F::TEAM; }
};

// The teams' tiles are numbered down bands, as in plan.cuh.
template <class F>
struct FittedTiles {
    unsigned m, n, band;
    unsigned down = (m - 1) / (F::BM * F::DOWN) + 1, across = (n - 1) / (F::BN * F::ACROSS) + 1;

    __device__ Corner on_the_grid(unsigned number) const {
        unsigned top = number / (band * across) * band, place = number - top * across;
        unsigned height = min(down - top, band);
        Seat<F> seat;
        return {((top + place % height) * F::DOWN + seat.down) * F::BM,
                (place / height * F::ACROSS + seat.across) * F::BN};
    }

    // TMA takes several times as long over a row outside the matrix as over one inside. So a tile
    // at the edge moves in, and some of C is computed twice.
    __device__ Corner moved_in(Corner tile) const {
        return {min(tile.row, max(m, F::BM) - F::BM), min(tile.col, max(n, F::BN) - F::BN)};
    }
};

// The steps along K that are this block's: all of them, or one of several equal parts.
template <class F>
__device__ uint2 my_steps(unsigned k) {
    unsigned steps = (k - 1) / BK + 1;
    unsigned part = F::SLICED ? blockIdx.y : Seat<F>().part, parts = F::SLICED ? gridDim.y : F::SPLIT;
    unsigned each = steps / parts, spare = steps % parts;
    return {part * each + min(part, spare), (part + 1) * each + min(part + 1, spare)};
}
