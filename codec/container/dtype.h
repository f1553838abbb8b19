/* The types in which safetensors and GGUF store tensors. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum qfs_dtype_class {
    QFS_DTYPE_EXACT, /* integers, booleans and complex numbers: never converted */
    QFS_DTYPE_FLOAT,
    QFS_DTYPE_MINIFLOAT, /* eight bits or fewer, so a form of quantization */
    QFS_DTYPE_BLOCK,     /* one of ggml's quantized types */
};

struct qfs_dtype {
    const char *name;
    enum qfs_dtype_class class;
    uint32_t block_values;
    uint32_t block_bytes;
    int gguf_id; /* -1 if GGUF lacks the type */
};

const struct qfs_dtype *qfs_dtype_by_name(const char *name);

/* Both return NULL for a type that the container does not have. */
const struct qfs_dtype *qfs_dtype_by_safetensors_name(const char *name);
const struct qfs_dtype *qfs_dtype_by_gguf_id(uint32_t id);

bool qfs_dtype_is(const struct qfs_dtype *type, const char *name);
