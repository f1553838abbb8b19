/* A model: the tensors that a file, or a whole set of shards, stands for. */
#pragma once

#include "codec/container/types.h"
#include "codec/scheme/settings.h"
#include "codec/tensor/recipe.h"

struct qfs_model_options {
    bool raw_names;             /* keep the stored names and layouts */
    enum qfs_output float_type; /* for its views */
    bool views_plain;           /* even a model that is plain already `needs_view` */
    /* If NULL, a model's projector is the one that its sources have already, if any. */
    struct qfs_projector_search *search;
};

/* The documents of a LoRA adapter in GGUF. Each may be NULL. */
struct qfs_adapter {
    cJSON *base;   /* the config.json beside it, taken for its base model's */
    cJSON *given;  /* the adapter_config.json beside it */
    cJSON *config; /* its folder's, once it is mapped */
};

/* GGUF's numbers. */
enum qfs_pooling_mode {
    QFS_POOLING_NONE,
    QFS_POOLING_MEAN,
    QFS_POOLING_FIRST,
    QFS_POOLING_LAST,
};

/* How an embedding model makes one vector out of those of its tokens. */
struct qfs_pooling {
    enum qfs_pooling_mode mode;
    uint64_t width, context;
    GPtrArray *dense; /* of struct qfs_tensor: the matrices that then apply in turn; or NULL */
};

struct qfs_model {
    struct qfs_container *container;
    GPtrArray *tensors;   /* of struct qfs_tensor, with distinct names */
    GHashTable *metadata; /* string to string, to carry into the view */
    cJSON *config;        /* as found beside safetensors, or as rebuilt from GGUF; may be NULL */
    GPtrArray *recorded;  /* of a rebuilt config: the paths of the settings that the file decides */
    const char *architecture;    /* unless NULL: the name in GGUF of the rows that have mapped it */
    struct qfs_model *projector; /* unless NULL: the one whose tensors it has taken over */
    cJSON *processor; /* unless NULL: the settings of its processor, each under its file's stem */
    struct qfs_adapter *adapter; /* unless NULL: it is one, in GGUF */
    struct qfs_pooling pooling;  /* of one that was mapped from GGUF */
    struct qfs_quantization *quantization;
    enum qfs_output float_type; /* of its views, which sizes and shards depend on */
    char *unloadable;     /* why no loader would get the right model from its tensors; or NULL */
    char *format;         /* for people: the stored formats, the commonest first */
    GString *notes;       /* for people: what its view or folder lacks, and why; may be empty */
    uint64_t stored_size; /* of its weight files */
    bool needs_view;      /* false if it is plain safetensors of that type already */
    bool is_quantized;    /* or is in a kind of file that loaders do not read */
    bool side_files;      /* whether the files beside it are taken to be its own */
    bool is_carrying;     /* it holds the files of its folder itself */
    bool stands_alone;    /* it is one file, with no number or index */
    bool takes_projector; /* it is a text model of a kind that may have one */
    const char *weights_stem;          /* what its loaders call the file, less the extension */
    const struct qfs_dialect *dialect; /* of a GGUF file's tokenizer, if it is known */
};

void qfs_model_free(struct qfs_model *model);

void qfs_model_note(struct qfs_model *model, const char *format, ...) G_GNUC_PRINTF(2, 3);

/*
 * Carries on without something: notes the `lack` and its cause. Fails instead if the `failure` is
 * one that might pass, since the result would be kept.
 */
bool qfs_model_excuse(struct qfs_model *model, const char *lack, const GError *failure,
                      GError **error);

/*
 * A mapping gives tensors the names and layouts that a loader expects.
 *
 * If the model is of its kind, it replaces `model->tensors`, and sets whichever of `config`
 * and `side_files` it knows. Otherwise it succeeds and does nothing. If the model is of its kind
 * and cannot be mapped for certain, it changes nothing and fails, with a cause that becomes a note.
 */
typedef bool qfs_mapping_fn(struct qfs_model *model, GError **error);

typedef struct qfs_model qfs_model;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_model, qfs_model_free)
