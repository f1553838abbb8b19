#include "codec/scheme/convention/gptq_awq/qweight.h"

#include "codec/base/size.h"

enum {
    /* Rows that make whole words of AWQ's, and whole squares for qfs_transpose(). */
    GRANULE = 32,
};

bool qfs_qweight_is_awq(const struct qfs_plan *plan, const char *layer)
{
    if (!qfs_quantization_is(plan->quantization, "awq|" QFS_AUTO_ROUND))
        return false;

    const struct qfs_stored *codes = qfs_container_find(plan->container, layer, ".qweight");
    const struct qfs_stored *scales = qfs_container_find(plan->container, layer, ".scales");

    return !qfs_quantization_is(plan->quantization, "gptq|" QFS_AUTO_ROUND) ||
           (scales && scales->shape.rank == 2 && codes->shape.rank == 2 &&
            codes->shape.dims[1] < scales->shape.dims[1]);
}

static bool is_matrix(const struct qfs_stored *stored, GError **error)
{
    return stored && ((stored->shape.rank == 2 && stored->values > 0) ||
                      qfs_fail(error, "\"%s\" should be a matrix", stored->name));
}

bool qfs_qweight_claim(struct qfs_plan *plan, struct qfs_qweight *qweight, const char *codes,
                       const char *zeros, const char *scales, GError **error)
{
    const char *dot = strrchr(qweight->layer, '.');

    /* Their rows and columns are the other way round, and nothing but a name tells of it. */
    if (qfs_is_one_of(dot ? dot + 1 : qweight->layer,
                      "embed_tokens|embed_in|word_embeddings|tok_embeddings|wte"))
        return qfs_fail(error, "a quantized embedding is not supported");
    qweight->codes = qfs_plan_require(plan, qweight->layer, codes, "I32", error);
    if (!is_matrix(qweight->codes, error))
        return false;
    qweight->zeros = qfs_plan_require(plan, qweight->layer, zeros, "I32", error);
    if (!is_matrix(qweight->zeros, error))
        return false;
    qweight->scales = qfs_plan_require(plan, qweight->layer, scales, NULL, error);
    if (!is_matrix(qweight->scales, error))
        return false;
    qweight->groups = qweight->scales->shape.dims[0];
    qweight->rows = qweight->scales->shape.dims[1];
    if (qweight->scales->type->class != QFS_DTYPE_FLOAT)
        return qfs_fail(error, "\"%s\" should hold floats", qweight->scales->name);
    return qweight->zeros->shape.dims[0] == qweight->groups ||
           qfs_fail(error, "its sizes disagree: \"%s\" and \"%s\" differ in their groups",
                    qweight->zeros->name, qweight->scales->name);
}

static bool derive_whole_rows(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                              void *rows, GError **error)
{
    return derived->derive_strip(derived, (struct qfs_strip){first, count, 0, derived->row_bytes},
                                 rows, error);
}

bool qfs_qweight_transpose_on(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                              struct qfs_device_rows rows, struct qfs_step step, GError **error)
{
    /* So many stored lines give a word of each row. */
    uint64_t per_word = step.kind == QFS_STEP_TRANSPOSE_NIBBLES ? 8 : 1;
    uint64_t piece = count * 4 / per_word;
    uint64_t stride = derived->rows * 4 / per_word;
    uint64_t words = derived->row_bytes / 4;

    step.columns = (uint32_t)count;
    step.from = rows.spare;
    step.from_stride = (uint32_t)piece;
    step.to_stride = (uint32_t)derived->row_bytes;
    for (uint64_t word = 0, taken; word < words; word += taken) {
        taken = MIN(words - word, QFS_UPLOAD_MAX / 4 / count);
        step.rows = (uint32_t)(taken * per_word);
        step.to = rows.to + (uint32_t)word * 4;

        uint64_t top = word * per_word;
        uint64_t lines = MIN(step.rows, derived->stored.size / stride - top);
        char *stored = rows.queue->upload(rows.queue, step.rows * piece, step.from);

        if (!qfs_place_read_strip(&derived->stored, stored, piece,
                                  top * stride + first * 4 / per_word, stride, lines, error))
            return false;
        memset(stored + lines * piece, 0, (step.rows - lines) * piece);
        rows.queue->add(rows.queue, &step);
    }
    return true;
}

bool qfs_qweight_add(struct qfs_plan *plan, const struct qfs_qweight *qweight, const char *format,
                     struct qfs_matrix *matrix, struct qfs_qweight_unpacker unpacker,
                     GError **error)
{
    g_autofree char *name = g_strconcat(qweight->layer, ".weight", NULL);
    struct qfs_derived unpacked = {
        .derive = derive_whole_rows,
        .stored = qfs_place_of(qweight->codes),
        .rows = qweight->rows,
        .row_bytes = 4 * qfs_size_divide_up(matrix->shape.dims[1] * matrix->code.bits, 32),
        .granule = GRANULE,
        .cached_bytes = qweight->codes->shape.dims[0] * QFS_PIECE_BYTES,
        .derive_strip = unpacker.derive_strip,
        .derive_on = unpacker.derive_on,
    };

    matrix->codes = qweight->codes;
    matrix->unpacked = qfs_plan_keep(plan, &unpacked, sizeof unpacked);
    matrix->scales = (struct qfs_grid){qweight->scales, .is_transposed = true};
    matrix->offsets.stored = qweight->zeros;
    return qfs_plan_add_matrix(plan, name, format, matrix, error);
}

static inline float nibble_number(const struct qfs_qweight_nibbles *nibbles, uint32_t word,
                                  uint64_t index)
{
    uint32_t nibble = (word + nibbles->carried) >> 4 * nibbles->order[index % 8] & 15;

    return (float)((int)(nibble ^ nibbles->sign_bit) - (int)nibbles->sign_bit);
}

/* Whole words have a loop of their own, which compilers turn into vector code. */
void qfs_qweight_unpack(const struct qfs_qweight_nibbles *nibbles, const uint8_t *restrict bytes,
                        uint64_t first, uint64_t count, float *restrict numbers)
{
    uint64_t end = first + count;
    uint64_t words = first % 8 == 0 ? count / 8 : 0;

    for (uint64_t word = first / 8; word < first / 8 + words; word++) {
        for (uint64_t i = 0; i < 8; i++)
            *numbers++ = nibble_number(nibbles, qfs_qweight_word(bytes, word), i);
    }
    for (uint64_t at = first + 8 * words; at < end; at++)
        *numbers++ = nibble_number(nibbles, qfs_qweight_word(bytes, at / 8), at);
}
