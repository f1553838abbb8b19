/* What a conversion to GGUF comes to. */
#pragma once

#include "codec/model/folder/way_back.h"
#include "codec/tensor/selection.h"

struct qfs_converted {
    struct qfs_tensor *tensor; /* has GGUF's name and shape; its recipe is a stand-in */
    const struct qfs_selection *values;
    GPtrArray *origins; /* the model's tensors that they come from; may be none */
};

struct qfs_conversion {
    const char *architecture;
    struct qfs_container *draft; /* the architecture's and the tokenizer's fields */
    GArray *tensors;             /* of struct qfs_converted */
    struct qfs_way_back way_back;
    bool has_tokenizer;
    GPtrArray *selections; /* owns them */
};
