/* The files that go with a model that is quantized: those that its folder in a mount would have. */
#pragma once

#include "codec/model/document.h"
#include "fs/catalog/opened.h"

/* An array of struct qfs_document, each with its text. Empty for GGUF, whose metadata has it all.
 */
GArray *qfs_side_files_read(struct qfs_opened *opened, GError **error);
