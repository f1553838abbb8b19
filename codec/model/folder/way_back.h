/*
 * How a file that qfs has converted for llama.cpp gives back the original's tensors. Its
 * architecture's rows map the listed ones, and these fields say the rest:
 *
 *   qfs.shown_prefix, qfs.original_prefix   a start of the rows' names, and what the original has
 * there qfs.dropped.NAME                        the rows make this tensor up, in part or whole
 *   qfs.extras                              how many of the original's tensors are unlisted; see
 * gguf.h
 */
#pragma once

#include "codec/container/gguf_write.h"
#include "codec/model/model.h"

struct qfs_way_back {
    const char *shown_prefix, *original_prefix;
    GPtrArray *dropped; /* of names, as the rows show them */
    GPtrArray *extras;  /* of the original's struct qfs_tensor */
};

/* The original's name for a tensor that the rows show. */
char *qfs_way_back_name(const struct qfs_way_back *way, const char *shown);

void qfs_way_back_write(const struct qfs_way_back *way, struct qfs_gguf_writer *writer);

/* Whether the file still has all of its unlisted tensors. */
bool qfs_way_back_is_open(const struct qfs_model *model);

qfs_mapping_fn qfs_way_back_follow;
