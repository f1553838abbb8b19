/* The back end over the CUDA runtime. */
#include "gpu/backend.h"
#include "gpu/kernels.h"
#include "gpu/nvml.h"

#include <cuda_runtime_api.h>
#include <stdio.h>

static bool succeeded(cudaError_t error, const char *action, struct qfs_fault *fault)
{
    bool busy = error == cudaErrorMemoryAllocation || error == cudaErrorDevicesUnavailable;

    if (error == cudaSuccess)
        return true;
    return qfs_fault_set(fault, busy ? QFS_FAULT_BUSY : QFS_FAULT_BROKEN, "CUDA could not %s: %s",
                         action, cudaGetErrorString(error));
}

static bool cuda_count(int *count, struct qfs_fault *fault)
{
    cudaError_t error = cudaGetDeviceCount(count);
    int driver = 0;

    if (error == cudaErrorNoDevice || (error == cudaSuccess && *count == 0))
        return qfs_fault_set(fault, QFS_FAULT_ABSENT, "the NVIDIA driver shows no GPU");
    if (error != cudaErrorInsufficientDriver && error != cudaErrorStubLibrary)
        return succeeded(error, "start", fault);
    /* A missing driver and an old one give the same error. */
    if (error == cudaErrorStubLibrary || cudaDriverGetVersion(&driver) != cudaSuccess || !driver)
        return qfs_fault_set(fault, QFS_FAULT_ABSENT, "no NVIDIA driver is installed");
    return qfs_fault_set(fault, QFS_FAULT_BROKEN,
                         "the NVIDIA driver supports CUDA %d.%d, but this qfs was built with CUDA "
                         "%d; update the driver or rebuild qfs",
                         driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
}

static bool cuda_describe(int index, struct qfs_card *card, struct qfs_fault *fault)
{
    const char *action = "describe the GPU";
    struct cudaDeviceProp properties;
    char address[32];
    int mode;

    if (!succeeded(cudaGetDeviceProperties(&properties, index), action, fault) ||
        !succeeded(cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, index), action, fault))
        return false;
    (void)snprintf(card->name, sizeof card->name, "%.*s", (int)sizeof card->name - 1,
                   properties.name);
    card->exclusive = mode != cudaComputeModeDefault;
    card->free_bytes = cudaDeviceGetPCIBusId(address, sizeof address, index) == cudaSuccess
                           ? qfs_nvml_free_bytes(address)
                           : SIZE_MAX;
    return true;
}

static bool cuda_attach(int index, struct qfs_fault *fault)
{
    return succeeded(cudaSetDevice(index), "use the GPU", fault);
}

/* CUDA would otherwise load a kernel, and perhaps compile it, while a reader waits. */
static bool load_kernels(struct qfs_fault *fault)
{
    struct cudaFuncAttributes attributes;

    for (int kernel = 0; kernel < QFS_KERNEL_COUNT; kernel++) {
        for (int output = 0; output < QFS_OUTPUT_TYPES; output++) {
            if (!succeeded(cudaFuncGetAttributes(&attributes, qfs_cuda_kernels[kernel][output]),
                           "load the kernels", fault))
                return false;
        }
    }
    return true;
}

static bool cuda_open(int index, size_t *free_bytes, struct qfs_fault *fault)
{
    size_t total_bytes;

    if (!cuda_attach(index, fault))
        return false;
    /*
     * Two savings that qfs can do without. Threads that wait should sleep rather than spin. And a
     * context reserves a stack for every thread that the card can hold, which only turbo2bit uses;
     * the driver grows the stacks when a launch needs them.
     */
    (void)cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync);
    (void)cudaDeviceSetLimit(cudaLimitStackSize, 0);
    return load_kernels(fault) &&
           succeeded(cudaMemGetInfo(free_bytes, &total_bytes), "measure free memory", fault);
}

static void cuda_close(void)
{
    (void)cudaDeviceReset();
}

static bool cuda_stream_new(struct qfs_stream *stream, size_t size, struct qfs_fault *fault)
{
    cudaStream_t handle;
    void *host;
    void *device;

    if (!succeeded(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking), "create a stream",
                   fault) ||
        !succeeded(cudaMallocHost(&host, size), "pin host memory", fault) ||
        !succeeded(cudaMalloc(&device, size), "allocate GPU memory", fault))
        return false;
    *stream = (struct qfs_stream){.handle = handle, .host = host, .device = device};
    return true;
}

static bool cuda_upload(const struct qfs_stream *stream, size_t at, size_t size,
                        struct qfs_fault *fault)
{
    return succeeded(cudaMemcpyAsync(stream->device + at, stream->host + at, size,
                                     cudaMemcpyHostToDevice, stream->handle),
                     "upload", fault);
}

static bool cuda_launch(const struct qfs_stream *stream, const struct qfs_launch *launch,
                        struct qfs_fault *fault)
{
    uint8_t *buffer = stream->device;
    uint32_t first_entry = launch->first_entry;
    void *arguments[] = {(void *)&buffer, &first_entry};
    dim3 grid = {launch->row_blocks, launch->rows, 1};
    dim3 block = {QFS_BLOCK_THREADS, 1, 1};

    return succeeded(cudaLaunchKernel(qfs_cuda_kernels[launch->kernel][launch->output], grid, block,
                                      arguments, 0, stream->handle),
                     "launch a kernel", fault);
}

static bool cuda_download(const struct qfs_stream *stream, size_t at, size_t size,
                          struct qfs_fault *fault)
{
    return succeeded(cudaMemcpyAsync(stream->host + at, stream->device + at, size,
                                     cudaMemcpyDeviceToHost, stream->handle),
                     "download", fault);
}

static bool cuda_wait(const struct qfs_stream *stream, struct qfs_fault *fault)
{
    return succeeded(cudaStreamSynchronize(stream->handle), "finish a batch", fault);
}

const struct qfs_backend qfs_backend_cuda = {
    .count = cuda_count,
    .describe = cuda_describe,
    .open = cuda_open,
    .close = cuda_close,
    .attach = cuda_attach,
    .stream_new = cuda_stream_new,
    .upload = cuda_upload,
    .launch = cuda_launch,
    .download = cuda_download,
    .wait = cuda_wait,
};
