/* What the merges of a BPE come to, where llama.cpp goes about it in another way. */
#pragma once

#include "codec/model/tokenizer/write/original.h"

/*
 * Scores each piece by the first merge that makes it. SentencePiece joins any two neighbours that
 * make a piece, so this is false unless each such pair is a merge.
 */
bool qfs_ranks_to_scores(struct qfs_original *original);

/* Whether the merges make each ordinary token whole. It is then all one if words are looked up. */
bool qfs_ranks_reach_all(const struct qfs_original *original);
