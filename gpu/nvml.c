/* The library comes with the driver, and its header not with every toolkit, so it is bound here. */
#include "gpu/nvml.h"

#include <dlfcn.h>
#include <stdint.h>

struct nvml_memory {
    unsigned long long total, free, used;
};

size_t qfs_nvml_free_bytes(const char *pci_address)
{
    /* Never unmapped, since CUDA may come to rely on it too. */
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
    size_t free_bytes = SIZE_MAX;

    if (!library)
        return free_bytes;
    /* Each returns 0 on success. */
    int (*start)(void) = dlsym(library, "nvmlInit_v2");
    int (*find)(const char *, void **) = dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2");
    int (*measure)(void *, struct nvml_memory *) = dlsym(library, "nvmlDeviceGetMemoryInfo");
    int (*stop)(void) = dlsym(library, "nvmlShutdown");

    if (start && find && measure && stop && start() == 0) {
        void *device;
        struct nvml_memory memory;

        if (find(pci_address, &device) == 0 && measure(device, &memory) == 0)
            free_bytes = (size_t)memory.free;
        stop();
    }
    dlclose(library);
    return free_bytes;
}
