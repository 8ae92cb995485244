// One mistake for each first argument. A test finds a line by the comment at its end.
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <chrono>
#include <stdexcept>

struct Pair { float *in, *out; };
__constant__ float taps[4];
__device__ float table[64];

__global__ void twice(float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] *= 2;  // twice
}
__global__ void shift(Pair pair, const float* in) {
    pair.out[threadIdx.x] = in[threadIdx.x + 1] + 1;  // shift
}
__global__ void total(float* x) {
    *x += threadIdx.x;  // total
}
__global__ void weigh(float* x) { x[threadIdx.x] = taps[threadIdx.x]; }
__global__ void grind(float* x, int turns) {
    float value = threadIdx.x;
    for (int i = 0; i < turns; ++i) value = value * 0.5f + 1;
    x[threadIdx.x] = value;
}

int descend(int depth) { return descend(depth + 1) + 1; }

float timed(float* x, int turns, int repeats) {
    cudaEvent_t start, stop;
    cudaEventCreate(&start), cudaEventCreate(&stop);
    cudaEventRecord(start);
    for (int i = 0; i < repeats; ++i) grind<<<1, 32>>>(x, turns);
    cudaEventRecord(stop);
    cudaEventSynchronize(stop);
    float ms;
    cudaEventElapsedTime(&ms, start, stop);
    return ms;
}

#define CASE(name) if (!strcmp(argv[1], name))

int main(int argc, char** argv) {
    const int n = 64, bytes = n * sizeof(float);
    float* h_x = (float*)calloc(n, sizeof(float));
    float *d_x, *managed, *pinned, *big;
    cudaMalloc(&d_x, bytes);  // allocated
    cudaMalloc(&big, 2 * bytes);
    cudaMallocManaged(&managed, bytes);
    cudaMallocHost(&pinned, bytes);
    puts("started");

    CASE("right") twice<<<2, 32>>>(d_x, n), shift<<<1, 32>>>({d_x, big}, d_x + 8);
    CASE("host pointer") twice<<<1, n>>>(h_x, n);
    CASE("host pointer in a struct") shift<<<1, 8>>>({d_x, h_x}, d_x);
    CASE("variable as argument") twice<<<1, n>>>(table, n);
    CASE("null argument") twice<<<1, n>>>(nullptr, n);
    CASE("past the end") twice<<<3, 32>>>(d_x, n + 1);
    CASE("past the end of managed") twice<<<3, 32>>>(managed, n + 1);
    CASE("race") total<<<1, 64>>>(d_x);
    CASE("race through a struct") shift<<<1, 63>>>({d_x, d_x}, d_x);
    CASE("long upload") cudaMemcpy(d_x, h_x, 2 * bytes, cudaMemcpyHostToDevice);
    CASE("long download") cudaMemcpy(h_x, big, 2 * bytes, cudaMemcpyDeviceToHost);
    CASE("wrong direction") cudaMemcpy(h_x, d_x, bytes, cudaMemcpyHostToDevice);
    CASE("plain copy to a symbol") cudaMemcpy(taps, h_x, 16, cudaMemcpyHostToDevice);
    CASE("no ampersand") cudaMalloc((void**)d_x, bytes);
    CASE("failed launch") twice<<<1, 2048>>>(d_x, n);
    CASE("host reads device") printf("%f\n", d_x[3]);
    CASE("free for cudaFree") free(d_x);
    CASE("cudaFree for free") cudaFree(h_x);
    CASE("null on the host") *(volatile int*)argv[argc] = 1;
    CASE("assert on the host") assert(argc == 0);
    CASE("exception") throw std::runtime_error("thrown");
    CASE("recursion") descend(0);
    CASE("killed") raise(SIGKILL);
    CASE("graph") cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal);
    CASE("many threads") twice<<<1 << 20, 1024>>>(d_x, n);
    CASE("much memory") cudaMalloc(&big, 1ull << 35);
    CASE("in vain") while (true) cudaMemset(h_x, 0, bytes);
    CASE("repeats") for (int i = 0;; ++i) grind<<<1, 32>>>(d_x, i % 2);
    CASE("unfilled") weigh<<<1, 4>>>(d_x);
    CASE("endless") while (true) printf("%d\n", getpid()), sleep(1);
    CASE("flood") for (int i = 0; i < 300000; ++i) puts("0123456789");
    CASE("echo") for (int c; (c = getchar()) != EOF;) putchar(c);
    CASE("words") for (int i = 2; i < argc; ++i) fprintf(stderr, "[%s]", argv[i]);
    CASE("status") exit(7);
    CASE("checked") return cudaMemcpy(d_x, h_x, 2 * bytes, cudaMemcpyHostToDevice);
    CASE("events") printf("%g %g %g\n", timed(d_x, 10, 1), timed(d_x, 4000, 1), timed(d_x, 4000, 300));
    CASE("host clock") twice<<<1, n>>>(d_x, n), std::chrono::steady_clock::now();
    CASE("timed copy") cudaMemcpy(d_x, h_x, bytes, cudaMemcpyHostToDevice), std::chrono::steady_clock::now();
    CASE("copy on the host") cudaMemcpy(malloc(1 << 22), calloc(1 << 22, 1), 1 << 22, cudaMemcpyHostToHost);
    CASE("early read") {
        twice<<<1, n>>>(managed, n);
        printf("%g\n", managed[5]);  // early read
    }
    CASE("early read of a copy") {
        cudaMemcpyAsync(pinned, d_x, bytes, cudaMemcpyDeviceToHost);
        printf("%g\n", pinned[5]);  // early read of a copy
    }
    CASE("long lines") {
        cudaError_t code =
            cudaMemset(h_x, 0, bytes);
        printf("%d\n", code);
        cudaMemcpy(d_x,  // long lines
                   h_x,
                   2 * bytes, cudaMemcpyHostToDevice);
    }
    CASE("mixed") {
        for (int i = 0; i < n; ++i) h_x[i] = i;
        float* mapped = (float*)malloc(1 << 20);
        cudaMemcpy(managed, h_x, bytes, cudaMemcpyDefault);
        shift<<<1, 32>>>({nullptr, pinned}, managed);
        cudaMemcpy(mapped, pinned, bytes, cudaMemcpyDefault);
        printf("%g\n", mapped[7]);
    }
    CASE("checked launch") {
        twice<<<1, 2048>>>(d_x, n);
        if (cudaGetLastError() != cudaSuccess) return 2;
    }

    cudaFree(d_x);  // freed
    cudaFree(managed);
    CASE("kernel after free") twice<<<1, n>>>(d_x, n);
    CASE("copy after free") cudaMemcpy(h_x, d_x, bytes, cudaMemcpyDeviceToHost);
    CASE("host after free") printf("%g\n", managed[0]);
    CASE("free twice") cudaFree(d_x);
    puts("ended");
}
