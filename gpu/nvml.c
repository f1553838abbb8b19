/* The library comes with the driver, and its header not with every toolkit, so it is bound here. */
#include "gpu/nvml.h"

#include <dlfcn.h>
#include <stdio.h>

struct nvml_memory {
    unsigned long long total, free, used;
};

/* CUDA gives a MIG instance's own UUID, which the library knows only under another prefix. */
static void *find_device(int (*find)(const char *, void **), const uint8_t *uuid)
{
    static const char *const prefixes[] = {"GPU", "MIG"};

    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        char name[48];
        int length = snprintf(name, sizeof name, "%s", prefixes[i]);
        void *device;

        for (int byte = 0; byte < 16; byte++) {
            int has_dash = byte == 0 || (byte >= 4 && byte <= 10 && byte % 2 == 0);

            length += snprintf(name + length, 4, "%s%02x", has_dash ? "-" : "", uuid[byte]);
        }
        if (find(name, &device) == 0)
            return device;
    }
    return NULL;
}

size_t qfs_nvml_free_bytes(const uint8_t *uuid)
{
    /* Never unmapped, since CUDA may come to rely on it too. */
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
    size_t free_bytes = SIZE_MAX;

    if (!library)
        return free_bytes;
    /* Each returns 0 on success. */
    int (*start)(void) = dlsym(library, "nvmlInit_v2");
    int (*find)(const char *, void **) = dlsym(library, "nvmlDeviceGetHandleByUUID");
    int (*measure)(void *, struct nvml_memory *) = dlsym(library, "nvmlDeviceGetMemoryInfo");
    int (*stop)(void) = dlsym(library, "nvmlShutdown");

    if (start && find && measure && stop && start() == 0) {
        void *device = find_device(find, uuid);
        struct nvml_memory memory;

        if (device && measure(device, &memory) == 0)
            free_bytes = (size_t)memory.free;
        stop();
    }
    dlclose(library);
    return free_bytes;
}
