/* Makes one quantized model, and reports on it. */
#pragma once

#include "codec/encode/output_layout.h"
#include "fs/catalog/opened.h"
#include "fs/read/engine.h"

struct qfs_quantize_job {
    const struct qfs_opened *source;
    const GArray *documents; /* see qfs_side_files_read() */
    struct qfs_engine *engine;
    struct qfs_output_request request;
    const char *path;
    bool in_own_folder; /* all the documents are written beside it */
    bool force;
};

/* Returns the report. Nothing appears unless all of it is written. */
cJSON *qfs_quantize_job_run(const struct qfs_quantize_job *job, GError **error);
