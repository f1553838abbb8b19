/* Fills in a layout: reads, encodes and writes its tensors a slice at a time, on all threads. */
#pragma once

#include "codec/encode/output_layout.h"
#include "fs/compare/loss.h"
#include "fs/read/engine.h"
#include "fs/read/keyed_view.h"

struct qfs_fill_sink {
    /* Any thread may call these. Calls of `advance` never overlap. */
    bool (*write)(void *context, const void *bytes, size_t size, uint64_t offset, GError **error);
    void (*advance)(void *context, uint64_t view_bytes_done);
    void *context;
};

/* `losses` has a zeroed entry for each of the layout's tensors. */
bool qfs_fill(const struct qfs_output_layout *layout, const struct qfs_keyed_view *keyed,
              struct qfs_engine *engine, struct qfs_fill_sink sink, struct qfs_loss_sum *losses,
              GError **error);
