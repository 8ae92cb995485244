// The notice board of a scan in one pass. Each tile has a note on it, which starts as zeros.
#pragma once

enum Kind { NOTHING, OWN, SO_FAR };  // no sum yet; that of this tile; that of all tiles up to here

// A note is 8 bytes that are stored and loaded as one, so its kind cannot overtake its sum.
using Board = volatile unsigned long long*;
struct Note {
    Kind kind;
    float sum;
};

__device__ inline void post(Board board, int tile, Kind kind, float sum) {
    board[tile] = (unsigned long long)kind << 32 | __float_as_uint(sum);
}

// Before the first tile, the sum so far is 0.
__device__ inline Note peek(Board board, int tile) {
    unsigned long long bits = tile < 0 ? (unsigned long long)SO_FAR << 32 : board[tile];
    return {Kind(bits >> 32), __uint_as_float(unsigned(bits))};
}
