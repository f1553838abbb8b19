#include "fs/read/block_input.h"

bool qfs_block_input_fetch(struct qfs_block_input *input, struct qfs_decoder *decoder,
                           struct qfs_block block, GError **error)
{
    input->decoder = decoder;
    input->block = block;
    if (qfs_block_is_band(&block)) {
        input->band = qfs_block_band(&block);
        return qfs_operand_cache_hold_band(&decoder->engine->operands, &input->band, &input->bytes,
                                           &input->slot, error);
    }
    input->job = qfs_block_job(&block);
    input->bytes = decoder->input;
    return qfs_decoder_fetch(decoder, block.extent->recipe, qfs_block_first_value(&block),
                             &input->job, error);
}

void qfs_block_input_clear(struct qfs_block_input *input)
{
    g_clear_pointer(&input->slot, qfs_slot_release);
}

struct qfs_key qfs_block_input_key(const struct qfs_block_input *input,
                                   const struct qfs_secret *secret)
{
    if (qfs_block_is_band(&input->block))
        return qfs_key_make(secret, &input->band.layout, sizeof input->band.layout, input->bytes,
                            input->band.input_size);
    return qfs_key_make(secret, &input->job, sizeof input->job, input->bytes,
                        input->job.input_size);
}

bool qfs_block_input_decode(const struct qfs_block_input *input, void *output, GError **error)
{
    if (qfs_block_is_band(&input->block))
        return qfs_decoder_run_band(input->decoder, &input->band, input->bytes,
                                    qfs_block_target(&input->block, output), error);
    qfs_decoder_run(input->decoder, &input->job, output);
    return true;
}
