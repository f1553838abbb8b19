/* A block whose input has been read: all that is needed to name it by its content, or to make it.
 */
#pragma once

#include "codec/view/block.h"
#include "fs/read/decoder.h"

struct qfs_block_input {
    struct qfs_decoder *decoder;
    struct qfs_block block;
    union {
        struct qfs_job job;
        struct qfs_band band;
    };
    const void *bytes;     /* NULL for a band that the operand cache has no room for */
    struct qfs_slot *slot; /* unless NULL: holds the bytes */
};

/*
 * `input` starts as all zeros. The decoder must fetch nothing else until the block has been
 * decoded, or is no longer needed.
 */
bool qfs_block_input_fetch(struct qfs_block_input *input, struct qfs_decoder *decoder,
                           struct qfs_block block, GError **error);
void qfs_block_input_clear(struct qfs_block_input *input);

/* Only for an input that has its bytes. */
struct qfs_key qfs_block_input_key(const struct qfs_block_input *input,
                                   const struct qfs_secret *secret);

bool qfs_block_input_decode(const struct qfs_block_input *input, void *output, GError **error);

typedef struct qfs_block_input qfs_block_input;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(qfs_block_input, qfs_block_input_clear)
