#include "fs/read/block_input.h"

bool qfs_block_input_fetch(struct qfs_block_input *input, struct qfs_engine *engine,
                           struct qfs_job_batch *batch, struct qfs_block block, GError **error)
{
    input->batch = batch;
    input->block = block;
    if (qfs_block_is_band(&block)) {
        input->band = qfs_block_band(&block);
        return qfs_operand_cache_hold_band(&engine->operands, &input->band, &input->bytes,
                                           &input->slot, error);
    }
    input->job = qfs_block_job(&block);
    input->bytes = qfs_job_batch_fetch(batch, block.extent->recipe, qfs_block_first_value(&block),
                                       &input->job, error);
    return input->bytes != NULL;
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
        return qfs_job_batch_run_band(input->batch, &input->band, input->bytes,
                                      qfs_block_target(&input->block, output), error);
    qfs_job_batch_add(input->batch, &input->job, input->bytes, output);
    return true;
}
