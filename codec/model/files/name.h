/* What a file's name says about the model that it belongs to. */
#pragma once

#include "codec/container/types.h"

#define QFS_INDEX_SUFFIX ".index.json"
#define QFS_PIPELINE_INDEX_NAME "model_index.json"

/*
 * The pieces of STEM[-00002-of-00003[VARIANT]].EXTENSION, as positions in the name. safetensors'
 * parts may be numbered in any such way, as in "_2_of_3"; GGUF's say themselves what they are.
 */
struct qfs_model_name {
    const struct qfs_container_type *type;
    size_t stem_length;
    size_t number_at, number_length; /* of the part's own number */
    size_t variant_at;               /* such as ".fp16", or the " (1)" that a browser adds */
    size_t extension_at;             /* of the dot */
    unsigned parts;                  /* 0 for a file that stands alone */
    bool is_index;                   /* its extension is .safetensors.index.json */
    size_t piece_at; /* unless 0: where an ending starts that marks the first piece of a cut file */
};

/* Returns false if `file` is not named like a model. */
bool qfs_model_name_parse(const char *file, struct qfs_model_name *name);

/* What its model is called: the stem and the variant. */
char *qfs_model_name_label(const char *file, const struct qfs_model_name *name);

/*
 * The name of a part, counted from 1, of the model that `file` belongs to. Its number is padded to
 * the length of the file's own if `is_padded`, which a number like 12 leaves open.
 */
char *qfs_model_name_part(const char *file, const struct qfs_model_name *name, unsigned part,
                          bool is_padded);

/* Whether the file's number shows that its set pads them with zeros. */
bool qfs_model_name_is_padded(const char *file, const struct qfs_model_name *name);

/* `file` without any model extensions and part numbers. */
char *qfs_model_name_family(const char *file);
