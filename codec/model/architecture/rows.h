/* Architectures as data: the tensors that each has, and what its config.json says. */
#pragma once

#include <stdbool.h>

/* What shapes are made of. */
enum qfs_dim {
    NO_DIM,
    /* From the metadata. */
    LAYERS,
    CONTEXT,
    HIDDEN,
    HEADS,
    KEY_HEADS,
    HEAD,
    EXPERTS,
    EXPERTS_USED,
    /* From those above. */
    ONE,
    QUERIES,
    KEYS,
    QUERIES_KEYS_VALUES,
    /* From the first tensor that has them, since the metadata may be missing or wrong. */
    VOCABULARY,
    INNER,
    SHARED_INNER,
    DIM_COUNT,
};

enum {
    RULE_RANK_MAX = 3,
    PARTS_MAX = 10,
};

enum qfs_rule_flag {
    ROTATED = 1 << 0,     /* queries or keys; see `weaves_heads` */
    NORM = 1 << 1,        /* see `norm_offset` */
    TRANSPOSED = 1 << 2,  /* the converter exchanged the last two dimensions */
    DOUBLED = 1 << 3,     /* it has twice the INNER that the shape says, for gate and up */
    GATE_HALF = 1 << 4,   /* of each expert's doubled rows, the first half is meant */
    UP_HALF = 1 << 5,     /* or the second */
    INTERLEAVED = 1 << 6, /* its values are the odd ones of the tensor that the rule before makes */
};

/*
 * A "*" stands for each expert's number. If only `shown` has one, the stored tensor is a stack.
 * Lists of rules, like those of settings, end with an empty row.
 */
struct qfs_rule {
    const char *stored;
    const char *shown;
    enum qfs_dim shape[RULE_RANK_MAX]; /* as stored */
    unsigned flags;
};

/* Tensors that a model has all of, or none. */
struct qfs_part {
    const struct qfs_rule *rules;
    const char *with;    /* unless NULL: it is there only if this tensor is */
    const char *without; /* unless NULL: only if this one is not */
};

enum qfs_setting_kind {
    LITERAL,       /* `text` is JSON */
    WORD,          /* `text` is a string */
    DIM,           /* `number` is an enum qfs_dim */
    HAS,           /* whether there is a tensor called `text` */
    LACKS,         /* the opposite */
    COUNT,         /* the field `text` or else `number`, which must be positive */
    COUNT_OR_NULL, /* the same, with null for 0 */
    REAL,          /* as COUNT */
    REAL_OR_NULL,  /* `number` only if the field is missing; null for 0 */
    FLAG,          /* the boolean field `text` or else `number` */
    TOKEN,         /* the field `text` of the tokenizer, or null */
    END_TOKENS,    /* the ids that the tokenizer's fields say end generation */
    QUERY_SCALAR,  /* as COUNT, or else a head's size; but hidden size / heads with `number` layers
                    */
};

struct qfs_setting {
    const char *key;
    enum qfs_setting_kind kind;
    const char *text;
    double number;
};

enum qfs_rope {
    ROPE_WHOLE,   /* all of a head is rotated, with any kind of scaling */
    ROPE_GLOBAL,  /* the same, but layers with a window have another base, and no scaling */
    ROPE_GPT_OSS, /* as ROPE_WHOLE, but YaRN's limits are not rounded to whole frequencies */
    ROPE_PHI,     /* any share of it, with LongRoPE or no scaling */
    ROPE_NONE,
};

struct qfs_architecture {
    const char *name;        /* in GGUF */
    const char *ollama_name; /* unless NULL: what Ollama calls it, with its own tensor names */
    const char *with;        /* unless NULL: a tensor that tells it from the next of that name */
    const char *with_key;    /* unless NULL: a key that does so, if it is not 0 */
    const char *model_type;
    const char *class_name;
    const char *layer_prefix; /* in place of "blk" */
    struct qfs_part outer[PARTS_MAX];
    struct qfs_part layer[PARTS_MAX];
    const struct qfs_setting *settings[PARTS_MAX];
    enum qfs_rope rope;
    bool keeps_qkv_fused;    /* it has them in one tensor in transformers too */
    bool weaves_heads;       /* the converter reordered the rows of ROTATED tensors */
    float norm_offset;       /* what it added to NORM tensors */
    unsigned window_period;  /* unless 0: of so many layers, all but the last have a window */
    unsigned window_default; /* its size if the file gives none; 0 for no window */
};
