// Linked into a program for the emulator, in place of CUDA's runtime. Python answers every call;
// here are only those that need a struct's layout, or that call back into the program.
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

#include <atomic>

#include "channel.h"

namespace {

struct Configuration {
    dim3 grid, block;
    size_t shared;
    void* stream;
};
thread_local Configuration configurations[16];  // a launch's arguments may launch too
thread_local unsigned depth;

Word packed(dim3 shape) { return shape.x | (Word)shape.y << 32; }

const char* error_text(cudaError_t code, bool as_name) {
    static std::atomic<char*> texts[2][1001];
    auto& kept = texts[as_name][(unsigned)code < 1000 ? code : 1000];
    if (!kept) {
        char* text = (char*)calloc(256, 1);
        ask("errorText", text, code, as_name);
        kept = text;
    }
    return kept;
}

// The sizes of recent blocks from malloc, by which a copy that overruns one is noticed.
struct Block {
    Word address, size;
};
Block blocks[1 << 14];
std::atomic_flag blocks_busy = ATOMIC_FLAG_INIT;

template <class Use>
void with_slot(Word address, Use use) {
    while (blocks_busy.test_and_set(std::memory_order_acquire)) {}
    use(blocks[address * 0x9E3779B97F4A7C15ul >> 50]);
    blocks_busy.clear(std::memory_order_release);
}

void* note(void* block, size_t size) {
    with_slot((Word)block, [&](Block& slot) { slot = {(Word)block, size}; });
    return block;
}

void forget(void* block) {
    with_slot((Word)block, [&](Block& slot) { if (slot.address == (Word)block) slot = {}; });
}

}  // namespace

Word warplab_block_size(Word address) {
    Word size = 0;
    with_slot(address, [&](Block& slot) { if (address && slot.address == address) size = slot.size; });
    return size;
}

extern "C" {

void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void __libc_free(void*);

#define WEAK __attribute__((weak))
WEAK void* malloc(size_t size) noexcept { return note(__libc_malloc(size), size); }
WEAK void* calloc(size_t count, size_t size) noexcept { return note(__libc_calloc(count, size), count * size); }
WEAK void* realloc(void* old, size_t size) noexcept { return forget(old), note(__libc_realloc(old, size), size); }
WEAK void free(void* block) noexcept { forget(block), __libc_free(block); }

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void* stream) {
    configurations[depth++ % 16] = {grid, block, shared, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, void** stream) {
    const Configuration& last = configurations[--depth % 16];
    *grid = last.grid, *block = last.block, *shared = last.shared, *stream = last.stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* function) { return *kernel = function, cudaSuccess; }
char __cudaInitModule(void**) { return 1; }
void __cudaUnregisterFatBinary(void**) {}

const char* cudaGetErrorName(cudaError_t code) { return error_text(code, true); }
const char* cudaGetErrorString(cudaError_t code) { return error_text(code, false); }

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* how, const void* kernel, void** arguments) {
    for (unsigned i = 0; i < how->numAttrs; ++i)
        if (how->attrs[i].id == cudaLaunchAttributeClusterDimension) ask("cudaLaunchAttributeClusterDimension");
    return (cudaError_t)ask("cudaLaunchKernel", kernel, packed(how->gridDim), how->gridDim.z, packed(how->blockDim),
                            how->blockDim.z, arguments, how->dynamicSmemBytes, how->stream);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
    auto code = (cudaError_t)ask("cudaStreamSynchronize", stream);
    if (code == cudaSuccess) function(data);
    return code;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void* data, unsigned) {
    function(stream, (cudaError_t)ask("cudaStreamSynchronize", stream), data);
    return cudaSuccess;
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* result, cudaExtent size) {
    result->xsize = size.width, result->ysize = size.height;
    return (cudaError_t)ask("cudaMallocPitch", &result->ptr, &result->pitch, size.width, size.height * size.depth);
}

static char* plane(const cudaPitchedPtr& memory, cudaPos at, size_t z) {
    return (char*)memory.ptr + ((at.z + z) * memory.ysize + at.y) * memory.pitch + at.x;
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* p) {
    Word code = cudaSuccess;
    for (size_t z = 0; z < p->extent.depth && code == cudaSuccess; ++z)
        code = ask("cudaMemcpy2D", plane(p->dstPtr, p->dstPos, z), p->dstPtr.pitch, plane(p->srcPtr, p->srcPos, z),
                   p->srcPtr.pitch, p->extent.width, p->extent.height, p->kind);
    return (cudaError_t)code;
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* p, cudaStream_t) { return cudaMemcpy3D(p); }

cudaError_t cudaMemset3D(cudaPitchedPtr memory, int value, cudaExtent size) {
    Word code = cudaSuccess;
    for (size_t z = 0; z < size.depth && code == cudaSuccess; ++z)
        code = ask("cudaMemset2D", plane(memory, {}, z), memory.pitch, value, size.width, size.height);
    return (cudaError_t)code;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* result, const void* pointer) {
    *result = {};
    auto code = (cudaError_t)ask("pointerType", &result->type, pointer);
    bool known = result->type != cudaMemoryTypeUnregistered;
    result->device = known ? 0 : cudaInvalidDeviceId;
    result->devicePointer = known ? (void*)pointer : nullptr;
    result->hostPointer = result->type == cudaMemoryTypeDevice ? nullptr : (void*)pointer;
    return code;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* result, const void* kernel) {
    struct { Word shared, local, threads, registers, version, dynamic; } facts = {};
    auto code = (cudaError_t)ask("kernelFacts", &facts, kernel);
    *result = {};
    result->sharedSizeBytes = facts.shared, result->localSizeBytes = facts.local;
    result->maxThreadsPerBlock = facts.threads, result->numRegs = facts.registers;
    result->ptxVersion = result->binaryVersion = facts.version;
    result->maxDynamicSharedSizeBytes = facts.dynamic, result->preferredShmemCarveout = -1;
    return code;
}

cudaError_t cudaRuntimeGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* result, int device) {
    *result = {};
    if (auto code = (cudaError_t)ask("deviceFacts", result->name, &result->totalGlobalMem, device)) return code;
#define GET(field, attribute) result->field = ask("attribute", cudaDevAttr##attribute)
    GET(major, ComputeCapabilityMajor), GET(minor, ComputeCapabilityMinor), GET(warpSize, WarpSize);
    GET(multiProcessorCount, MultiProcessorCount), GET(maxThreadsPerBlock, MaxThreadsPerBlock);
    GET(maxThreadsDim[0], MaxBlockDimX), GET(maxThreadsDim[1], MaxBlockDimY), GET(maxThreadsDim[2], MaxBlockDimZ);
    GET(maxGridSize[0], MaxGridDimX), GET(maxGridSize[1], MaxGridDimY), GET(maxGridSize[2], MaxGridDimZ);
    GET(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor);
    GET(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor);
    GET(sharedMemPerBlock, MaxSharedMemoryPerBlock), GET(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
    GET(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor);
    GET(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock);
    GET(regsPerBlock, MaxRegistersPerBlock), GET(regsPerMultiprocessor, MaxRegistersPerMultiprocessor);
    GET(totalConstMem, TotalConstantMemory), GET(memPitch, MaxPitch), GET(textureAlignment, TextureAlignment);
    GET(l2CacheSize, L2CacheSize), GET(memoryBusWidth, GlobalMemoryBusWidth);
    GET(canMapHostMemory, CanMapHostMemory), GET(hostRegisterSupported, HostRegisterSupported);
    GET(unifiedAddressing, UnifiedAddressing), GET(managedMemory, ManagedMemory);
    GET(concurrentManagedAccess, ConcurrentManagedAccess), GET(memoryPoolsSupported, MemoryPoolsSupported);
    GET(concurrentKernels, ConcurrentKernels), GET(asyncEngineCount, AsyncEngineCount);
    GET(streamPrioritiesSupported, StreamPrioritiesSupported);
    GET(globalL1CacheSupported, GlobalL1CacheSupported), GET(localL1CacheSupported, LocalL1CacheSupported);
#if CUDART_VERSION < 13000
    GET(clockRate, ClockRate), GET(memoryClockRate, MemoryClockRate), GET(deviceOverlap, GpuOverlap);
#endif
    return cudaSuccess;
}

}  // extern "C"
