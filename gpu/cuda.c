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
    int mode;

    if (!succeeded(cudaGetDeviceProperties(&properties, index), action, fault) ||
        !succeeded(cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, index), action, fault))
        return false;
    (void)snprintf(card->name, sizeof card->name, "%.*s", (int)sizeof card->name - 1,
                   properties.name);
    card->exclusive = mode != cudaComputeModeDefault;
    card->free_bytes = qfs_nvml_free_bytes((const uint8_t *)properties.uuid.bytes);
    return true;
}

static bool cuda_attach(int index, struct qfs_fault *fault)
{
    return succeeded(cudaSetDevice(index), "use the GPU", fault);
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
    return succeeded(cudaMemGetInfo(free_bytes, &total_bytes), "measure free memory", fault);
}

static void cuda_close(void)
{
    (void)cudaDeviceReset();
}

static bool cuda_stream_new(struct qfs_stream *stream, size_t size, struct qfs_fault *fault)
{
    cudaStream_t handle;
    void *device;

    if (!succeeded(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking), "create a stream",
                   fault) ||
        !succeeded(cudaMalloc(&device, size), "allocate GPU memory", fault))
        return false;
    *stream = (struct qfs_stream){.handle = handle, .device = device};
    return true;
}

static bool cuda_register_memory(void *memory, size_t size)
{
    return cudaHostRegister(memory, size, cudaHostRegisterDefault) == cudaSuccess;
}

static void cuda_unregister_memory(void *memory)
{
    (void)cudaHostUnregister(memory);
}

static bool cuda_upload(const struct qfs_stream *stream, size_t to, const void *from, size_t size,
                        struct qfs_fault *fault)
{
    return succeeded(
        cudaMemcpyAsync(stream->device + to, from, size, cudaMemcpyHostToDevice, stream->handle),
        "upload", fault);
}

static bool launch_kernel(const struct qfs_stream *stream, const void *kernel, dim3 grid,
                          void **arguments, struct qfs_fault *fault)
{
    return succeeded(cudaLaunchKernel(kernel, grid, (dim3){QFS_BLOCK_THREADS, 1, 1}, arguments, 0,
                                      stream->handle),
                     "launch a kernel", fault);
}

static bool cuda_launch(const struct qfs_stream *stream, const struct qfs_launch *launch,
                        struct qfs_fault *fault)
{
    void *buffer = (void *)&stream->device;
    void *arguments[] = {buffer, buffer, (void *)&launch->table_line, (void *)&launch->first_entry};

    return launch_kernel(stream, qfs_cuda_kernels[launch->kernel][launch->output],
                         (dim3){launch->row_blocks, launch->rows, 1}, arguments, fault);
}

static bool cuda_step(const struct qfs_stream *stream, const struct qfs_step *step,
                      struct qfs_fault *fault)
{
    uint32_t threads = qfs_step_threads(step);
    void *arguments[] = {(void *)&stream->device, (void *)step, &threads};

    return launch_kernel(stream, qfs_cuda_step_kernel,
                         (dim3){(threads + QFS_BLOCK_THREADS - 1) / QFS_BLOCK_THREADS, 1, 1},
                         arguments, fault);
}

static bool cuda_download(const struct qfs_stream *stream, void *to, size_t from, size_t size,
                          struct qfs_fault *fault)
{
    return succeeded(
        cudaMemcpyAsync(to, stream->device + from, size, cudaMemcpyDeviceToHost, stream->handle),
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
    .register_memory = cuda_register_memory,
    .unregister_memory = cuda_unregister_memory,
    .upload = cuda_upload,
    .launch = cuda_launch,
    .step = cuda_step,
    .download = cuda_download,
    .wait = cuda_wait,
};
