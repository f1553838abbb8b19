/* Makes small model files, and reads their views. */
#pragma once

#include "fs/catalog/opened.h"
#include "fs/read/reader.h"
#include "tests/unit/support.h"

struct tensor {
    const char *name, *type;
    uint64_t dims[4]; /* outermost first, up to a zero */
    const void *data; /* NULL for random bytes, the same for the same size */
};

/* Every list of tensors ends with one that has no name. */
#define TENSORS(...) ((const struct tensor[]){__VA_ARGS__, {0}})
#define TENSOR(...) ((struct tensor){__VA_ARGS__})
#define I64(...) ((const int64_t[]){__VA_ARGS__})

/* The tensors that stand for an INT4 matrix in groups of 64. */
#define INT4_MATRIX(name, rows, columns) INT4_SET(name, (int64_t)(rows) * (columns), rows, columns)
#define INT4_SET(name, values, ...)                                                         \
    TENSOR(name, "U8", {(values) / 2}), TENSOR(name ".__scales__", "F16", {(values) / 64}), \
        TENSOR(name ".__shape__", "I64", {2}, I64(__VA_ARGS__)),                            \
        TENSOR(name ".__numel__", "I64", {1}, I64(values))

/* The length and text of a safetensors header, and `data_size` zeros. */
GString *safetensors_from_header(const char *header, size_t data_size);

GString *safetensors_bytes(const struct tensor *tensors);

/* Version 3, with a number, a string and an array of strings in its metadata. */
GString *gguf_bytes(const struct tensor *tensors);

/* Writes GGUF or safetensors, as the name says. */
void write_model(const char *file, const struct tensor *tensors);

/* Fails the test, with the reason, if the model does not open. */
struct qfs_opened *open_model(const char *file);

/* Asserts that the model is refused for good, and that the error names it and `cause`. */
void assert_refused(const char *file, const char *cause);

struct qfs_engine *cpu_engine(uint64_t cache_size);

/* Returns NULL if the read fails. Asserts nothing, so any thread may call it. */
GByteArray *read_range(struct qfs_reader *reader, const struct qfs_keyed_view *keyed,
                       uint64_t offset, size_t size, GError **error);

/* The whole view, in one fill. */
GByteArray *read_view(const struct qfs_keyed_view *keyed);
