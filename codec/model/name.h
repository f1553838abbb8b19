/* What a file's name says about the model that it belongs to. */
#pragma once

#include "codec/container/container.h"

#define QFS_INDEX_SUFFIX ".index.json"

/* The pieces of STEM[-00002-of-00003].EXTENSION, as positions in the name. */
struct qfs_model_name {
    enum qfs_container_kind kind;
    size_t stem_length;
    size_t extension_at; /* of the dot */
    unsigned parts;      /* 0 for a file that stands alone */
    bool is_index;       /* its extension is .safetensors.index.json */
};

/* Returns false if `file` is not named like a model. */
bool qfs_model_name_parse(const char *file, struct qfs_model_name *name);

/* The name of a part, counted from 1, of the model that `file` belongs to. */
char *qfs_model_name_part(const char *file, const struct qfs_model_name *name, unsigned part);

/* `file` without any model extensions and part numbers at its end. */
char *qfs_model_name_family(const char *file);
