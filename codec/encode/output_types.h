/* The types that qfs quantizes to, whichever container each is written in. */
#pragma once

#include "codec/encode/output_layout.h"

/* The extension of a file of this type, or NULL if there is no such type. */
const char *qfs_output_extension(const char *type);

/* The types, for people. */
char *qfs_output_types(void);

/* `documents` are those of the model's folder, each with its text; a GGUF file may carry them. */
struct qfs_output_layout *qfs_output_lay_out(const struct qfs_model *model, const GArray *documents,
                                             const struct qfs_output_request *request,
                                             GError **error);
