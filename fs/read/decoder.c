#include "fs/read/decoder.h"

#include "codec/tensor/band_fetch.h"
#include "codec/tensor/fetch.h"

struct qfs_decoder qfs_decoder_make(struct qfs_engine *engine)
{
    return (struct qfs_decoder){
        engine, .input = g_aligned_alloc(1, QFS_TILE_INPUT_MAX, QFS_SLICE_ALIGNMENT),
        .tile = g_aligned_alloc(QFS_TILE_VALUES_MAX, sizeof(float), QFS_SLICE_ALIGNMENT)};
}

void qfs_decoder_clear(struct qfs_decoder *decoder)
{
    g_clear_pointer(&decoder->tile, g_aligned_free);
    g_clear_pointer(&decoder->input, g_aligned_free);
}

bool qfs_decoder_fetch(struct qfs_decoder *decoder, const struct qfs_recipe *recipe, uint64_t at,
                       const struct qfs_job *job, GError **error)
{
    struct qfs_engine *engine = decoder->engine;

    engine->source_bytes += job->input_size;
    return qfs_recipe_fetch(recipe, at, job, &engine->operands.derived, decoder->input, error);
}

void qfs_decoder_run(struct qfs_decoder *decoder, const struct qfs_job *job, void *output)
{
    struct qfs_engine *engine = decoder->engine;

    if (engine->device != QFS_DEVICE_CUDA || decoder->stays_on_cpu ||
        !qfs_gpu_run(engine->gpu, job, decoder->input, output))
        qfs_cpu_run(engine->cpu, job, decoder->input, output);
    engine->decoded_bytes += qfs_job_output_size(job);
}

bool qfs_decoder_run_band(struct qfs_decoder *decoder, const struct qfs_band *band,
                          const void *input, struct qfs_band_target target, GError **error)
{
    struct qfs_engine *engine = decoder->engine;

    for (size_t tile = 0; tile < band->tiles; tile++) {
        if (!input &&
            !qfs_band_fetch_tile(band, tile, &engine->operands.derived, decoder->input, error))
            return false;
        qfs_band_decode_tile(
            band, tile, input ? (const char *)input + tile * band->tile_input_size : decoder->input,
            engine->cpu, decoder->tile, target);
    }
    engine->source_bytes += band->input_size;
    engine->decoded_bytes += qfs_band_size(band);
    return true;
}
