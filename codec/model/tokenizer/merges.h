/* The pairs of tokens that BPE joins. */
#pragma once

#include "codec/model/tokenizer/vocabulary.h"

struct qfs_merge {
    const struct qfs_token *left, *right;
    /* What ranks them, where that has to be worked out. */
    double score;
    uint32_t left_length, right_length; /* in characters */
};

/* An array of struct qfs_merge, the first to apply first. The dialect must be known. */
GArray *qfs_merges_of(const struct qfs_vocabulary *vocabulary, GError **error);
