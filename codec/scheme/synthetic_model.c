#include "codec/scheme/synthetic_model.h"

#include "codec/container/safetensors.h"
#include "codec/kernel/sample.h"

#include <stdio.h>

enum {
    ROWS = 2048,
    COLUMNS = 4096,
    VALUES = ROWS * COLUMNS,
    GROUP = 64,
};

static const uint64_t records[] = {ROWS, COLUMNS, VALUES};

/* The stored tensors of one matrix: first `records`, and then random bytes. */
static const struct {
    const char *suffix, *type;
    uint64_t count;
} parts[] = {{".__shape__", "I64", 2},
             {".__numel__", "I64", 1},
             {".__scales__", "F16", VALUES / GROUP},
             {"", "U8", VALUES / 2}};

static GBytes *write_header(uint64_t matrices, GError **error)
{
    struct qfs_safetensors_writer writer = qfs_safetensors_begin(NULL);

    for (uint64_t m = 0; m < matrices; m++) {
        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
            g_autofree char *name =
                g_strdup_printf("layers.%u.weight%s", (unsigned)m, parts[i].suffix);
            const struct qfs_dtype *type = qfs_dtype_by_safetensors_name(parts[i].type);

            qfs_safetensors_add(&writer, name, type, &(struct qfs_shape){1, {parts[i].count}},
                                parts[i].count * type->block_bytes);
        }
    }
    return qfs_safetensors_end(&writer, error);
}

bool qfs_synthetic_model_write(const char *path, uint64_t values, GError **error)
{
    const struct qfs_job noise = {.input_size = VALUES / GROUP * 2 + VALUES / 2};
    g_autoptr(GBytes) header = write_header(values / VALUES, error);

    if (!header)
        return false;

    g_autofree void *bytes = g_malloc(noise.input_size);
    FILE *file = fopen(path, "wbe");
    bool ok = file && fwrite(g_bytes_get_data(header, NULL), g_bytes_get_size(header), 1, file);

    for (uint64_t m = 0; ok && m < values / VALUES; m++) {
        qfs_sample_fill_tame(&noise, bytes, m + 1);
        ok = fwrite(records, sizeof records, 1, file) && fwrite(bytes, noise.input_size, 1, file);
    }
    return (file && fclose(file) == 0 && ok) || qfs_fail_errno(error, "%s: cannot write it", path);
}
