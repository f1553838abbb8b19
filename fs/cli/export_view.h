/* Writes a view to an output, in order. */
#pragma once

#include "fs/output/file.h"
#include "fs/output/progress.h"
#include "fs/read/reader.h"

/* What the files of one export share. */
struct qfs_export {
    struct qfs_engine *engine;
    struct qfs_progress progress;
    uint64_t written; /* of all of them */
};

/* Writes the next bytes of one of them, and shows the progress. */
bool qfs_export_bytes(struct qfs_export *export, struct qfs_output_file *output, const void *bytes,
                      size_t size, GError **error);

bool qfs_export_view(struct qfs_export *export, struct qfs_output_file *output,
                     const struct qfs_view *view, GError **error);
