// A program's line to the Python process that started it. helpers/programs/process.py is the other end.
#pragma once

typedef unsigned long Word;

// Sends a call with the stack that made it, carries out Python's orders, and returns its answer.
extern "C" Word warplab_ask(const char* name, const Word* words, int count);

#ifdef WARPLAB_FORWARDERS
// Nearly every CUDA function takes only integers, pointers and dim3s, which x86-64 and AArch64 pass
// as whole words. So one signature serves all: the words beyond a function's own are never used.
#define PARAMETERS Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, \
                   Word i, Word j, Word k, Word l, Word m, Word n, Word o, Word p
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p

// On the emulator: Python answers, unless emulated.cpp has the function.
#define FORWARD(name)                                          \
    extern "C" __attribute__((weak)) Word name(PARAMETERS) {   \
        const Word words[] = {ARGUMENTS};                      \
        return warplab_ask(#name, words, 12);                  \
    }

// On a GPU: CUDA answers, and Python hears of a failure.
extern "C" int warplab_result(const char* name, int code);
#define WATCH(name)                                                \
    extern "C" int __real_##name(PARAMETERS);                      \
    extern "C" int __wrap_##name(PARAMETERS) {                     \
        return warplab_result(#name, __real_##name(ARGUMENTS));    \
    }
#endif

template <class... Values>
Word ask(const char* name, Values... values) {
    const Word words[] = {(Word)values..., 0};
    return warplab_ask(name, words, sizeof...(values));
}

// The size that malloc or new gave to the block that starts here, or 0 if that is not known.
Word warplab_block_size(Word address);
