/*
 * What all readers in a process share: the devices that decode, the two caches and the counters.
 */
#pragma once

#include "cache/cache.h"
#include "codec/base/error.h"
#include "fs/read/operand_cache.h"
#include "gpu/gpu.h"

enum qfs_device {
    QFS_DEVICE_AUTO,
    QFS_DEVICE_CPU,
    QFS_DEVICE_CUDA,
};

struct qfs_engine_options {
    const struct qfs_cpu_level *cpu;
    enum qfs_device device;
    int cuda_index; /* or QFS_GPU_ANY */
    unsigned threads;
    uint64_t cache_size;
};

struct qfs_engine {
    const struct qfs_cpu_level *cpu;
    enum qfs_device device;
    struct qfs_gpu *gpu;     /* NULL if only the CPU may decode */
    struct qfs_cache *cache; /* of blocks */
    struct qfs_operand_cache operands;
    struct qfs_secret secret;
    unsigned threads;
    _Atomic uint64_t decoded_bytes; /* produced by kernels */
    _Atomic uint64_t source_bytes;  /* that they read */
};

/* May start CUDA, so a process that will fork must do that first. */
struct qfs_engine *qfs_engine_new(const struct qfs_engine_options *options, GError **error);
void qfs_engine_free(struct qfs_engine *engine);

/* Gives back the operand cache's memory, if that was idle since the call before. */
void qfs_engine_sweep(struct qfs_engine *engine);

/* A device as --device spells it. */
char *qfs_engine_device_name(enum qfs_device device, int cuda_index);

typedef struct qfs_engine qfs_engine;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_engine, qfs_engine_free)
