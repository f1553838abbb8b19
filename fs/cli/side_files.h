/* The files that a quantized model takes along from its source's folder. */
#pragma once

#include "codec/model/document.h"
#include "fs/cli/opened.h"

/* The config and tokenizer of a safetensors model, as documents that all have their text. */
GArray *qfs_side_files_read(struct qfs_opened *opened, GError **error);
