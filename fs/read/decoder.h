/* Decodes one job or band at a time, while its input is in the processor's cache. */
#pragma once

#include "codec/tensor/band.h"
#include "fs/read/engine.h"

/* Each thread has its own. */
struct qfs_decoder {
    struct qfs_engine *engine;
    bool stays_on_cpu; /* even if a GPU is required */
    void *input;
    void *tile;
};

struct qfs_decoder qfs_decoder_make(struct qfs_engine *engine);
void qfs_decoder_clear(struct qfs_decoder *decoder);

/* Reads the input of the job at `at` of a recipe into `decoder->input`. */
bool qfs_decoder_fetch(struct qfs_decoder *decoder, const struct qfs_recipe *recipe, uint64_t at,
                       const struct qfs_job *job, GError **error);

/* Runs the job whose input is there. */
void qfs_decoder_run(struct qfs_decoder *decoder, const struct qfs_job *job, void *output);

/* On the CPU. If `input` is NULL, it is fetched a tile at a time, and only that can fail. */
bool qfs_decoder_run_band(struct qfs_decoder *decoder, const struct qfs_band *band,
                          const void *input, struct qfs_band_target target, GError **error);
