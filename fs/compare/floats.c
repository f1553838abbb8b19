#include "fs/compare/floats.h"

#include "codec/base/size.h"
#include "codec/tensor/fetch.h"
#include "codec/tensor/numbers.h"
#include "fs/read/decoder.h"

#include <string.h>

struct qfs_floats {
    struct qfs_reader *reader;
    struct qfs_decoder decoder;
    float scratch[QFS_JOB_VALUES_MAX];
};

struct qfs_floats *qfs_floats_new(struct qfs_engine *engine)
{
    struct qfs_floats *floats = g_new(struct qfs_floats, 1);

    floats->reader = qfs_reader_new(engine, sizeof floats->scratch);
    floats->decoder = qfs_decoder_make(engine);
    return floats;
}

void qfs_floats_free(struct qfs_floats *floats)
{
    qfs_reader_free(floats->reader);
    qfs_decoder_clear(&floats->decoder);
    g_free(floats);
}

bool qfs_floats_copy(struct qfs_floats *floats, const struct qfs_keyed_view *keyed,
                     struct qfs_range range, void *bytes, GError **error)
{
    struct qfs_pieces pieces;
    bool ok = qfs_reader_read(floats->reader, keyed, range.offset, range.size, &pieces, error);

    for (int i = 0; ok && i < pieces.count; i++)
        bytes = mempcpy(bytes, pieces.iov[i].iov_base, pieces.iov[i].iov_len);
    qfs_reader_release(floats->reader);
    return ok;
}

/* Decodes as many of `*count` values as one job can give, and sets it to that. */
static bool decode(struct qfs_floats *floats, const struct qfs_keyed_view *keyed,
                   const struct qfs_extent *extent, uint64_t offset, size_t *count, float *values,
                   GError **error)
{
    const struct qfs_recipe *recipe = extent->recipe;
    uint64_t width = extent->type->block_bytes;
    uint64_t at = (offset - extent->offset) / width;
    uint32_t unit = recipe->method.unit_values;
    uint64_t start = at / unit * unit;
    uint64_t end =
        MIN(MIN(qfs_size_round_up(at + *count, unit), start + qfs_job_stride(&recipe->method)),
            recipe->values);
    struct qfs_job job = qfs_recipe_job(recipe, start, (uint32_t)(end - start), QFS_OUTPUT_F32);

    *count = MIN(*count, end - at);
    qfs_reader_request_ahead(keyed, (struct qfs_range){offset, *count * width});
    if (!qfs_decoder_fetch(&floats->decoder, recipe, start, &job, error))
        return false;

    bool fits = at == start && qfs_job_output_size(&job) == *count * sizeof *values;

    qfs_decoder_run(&floats->decoder, &job, fits ? values : floats->scratch);
    if (!fits)
        memcpy(values, floats->scratch + (at - start), *count * sizeof *values);
    return true;
}

/* For a transposed matrix, which is made in bands and so is taken as the view rounds it. */
static bool convert(struct qfs_floats *floats, const struct qfs_keyed_view *keyed,
                    struct qfs_range range, const struct qfs_dtype *type, float *values,
                    GError **error)
{
    if (qfs_dtype_is(type, "F32"))
        return qfs_floats_copy(floats, keyed, range, values, error);
    return qfs_floats_copy(floats, keyed, range, floats->scratch, error) &&
           qfs_numbers_to_floats(type, floats->scratch, range.size / type->block_bytes, values);
}

bool qfs_floats_read(struct qfs_floats *floats, const struct qfs_keyed_view *keyed, uint64_t offset,
                     const struct qfs_tensor *tensor, uint64_t first, size_t count, float *values,
                     GError **error)
{
    const struct qfs_dtype *type = qfs_tensor_type(tensor, keyed->view->float_type);
    size_t width = type->block_bytes;

    for (size_t done = 0, piece; done < count; done += piece) {
        uint64_t at = offset + (first + done) * width;
        const struct qfs_extent *extent = qfs_view_find(keyed->view, at);

        piece = MIN(MIN(count - done, QFS_JOB_VALUES_MAX),
                    (extent->offset + extent->size - at) / width);
        if (extent->recipe->transposed_from
                ? !convert(floats, keyed, (struct qfs_range){at, piece * width}, type,
                           values + done, error)
                : !decode(floats, keyed, extent, at, &piece, values + done, error))
            return false;
    }
    return true;
}
