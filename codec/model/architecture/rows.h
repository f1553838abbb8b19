/*
 * Architectures as data: the tensors that each has, and what its config.json says. Every list ends
 * with an empty row.
 *
 * Sizes and conditions are formulas, as in formula.h. A name in one is that of a value, or `layer`,
 * the number of the layer at hand. functions.c lists the functions, which read keys and tensors.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A name for a formula. With none, it is learnt from the first shape that has it, and 0 till then.
 */
struct qfs_value {
    const char *name;
    const char *formula;
    const char *problem; /* only for REQUIRE() */
};

/* What a model must meet before any tensor is looked at, and a clause for one that does not, in
 * which "*" is the architecture's name. */
#define REQUIRE(formula, problem) \
    {                             \
        "", formula, problem      \
    }

/*
 * A "*" stands for each expert's number. If only `shown` has one, the stored tensor is a stack, of
 * experts or of anything else, and `edits` are made to each of its matrices. Where rules show one
 * tensor from different spellings, qfs writes the first.
 */
struct qfs_rule {
    const char *stored;
    const char *shown; /* NULL to leave it out */
    const char *shape; /* as stored: formulas, of which "NAME" and "2 * NAME" can teach a value */
    const char *edits; /* calls of those in edits.c, which undo what the converter did */
    const char *when;  /* unless NULL: it is there only if this holds */
    bool is_field; /* `stored` is the full name of a list in the metadata, with an f32 a layer */
};

/* A `shown` name for a matrix that applies after pooling. It is not in the view. */
#define QFS_DENSE "dense/"

/* Tensors that a model or a layer has all of, or none. */
struct qfs_part {
    const struct qfs_rule *rules;
    const char *when;  /* unless NULL: they are there only if this holds */
    const char *under; /* unless NULL: goes before the names that they are shown by */
};

/* Parts that repeat. Its prefixes go before each name, with the layer's number for a "#". */
struct qfs_stack {
    const char *stored;
    const char *shown;
    const char *count;
    const struct qfs_part *parts;
    const char *only; /* unless NULL: the layers that have them, which are shown numbered anew */
};

enum qfs_setting_kind {
    LITERAL,    /* `text` is JSON; NULL takes away what an earlier row wrote */
    WORD,       /* `text` is a string */
    TOKEN,      /* the id in the field `text`, or null */
    END_TOKENS, /* the ids that the tokenizer's fields say end generation */
    LABELS,     /* a classifier's labels by their numbers; `text` is a formula for how many */
    LABEL_IDS,  /* the reverse */
    /* For the rest, `text` is a formula. */
    COUNT,         /* a whole number */
    COUNT_OR_NULL, /* with null for 0 */
    REAL,
    REAL_OR_NULL,
    FLAG,
    CHOICE, /* the one of `words` that has this number */
};

enum qfs_setting_form {
    SINGLE,
    LIST,         /* `text` has a formula for each item */
    PER_LAYER,    /* a list of its value in each layer */
    LETTERS,      /* for a CHOICE: its word in each layer, run together into one string */
    LAYERS_WHERE, /* the numbers of the layers in which it holds */
};

/*
 * A later row for the same key takes the place of an earlier one. A formula's value binds a
 * config.json beside the file, unless it took a default for a key; a name in it that did so does
 * not count. So a guess is a LITERAL, a WORD, or such a default.
 */
struct qfs_setting {
    const char *key; /* "a.b" is b within a */
    enum qfs_setting_kind kind;
    const char *text;
    const char *when; /* unless NULL: it is written only if this holds */
    enum qfs_setting_form form;
    const char *words; /* with spaces between them */
};

/* With none of these, all of `rope_head` is turned, with one base and any kind of scaling. */
enum qfs_rope_flag {
    ROPE_NONE = 1 << 0,         /* its keys mean nothing */
    ROPE_BY_SETTINGS = 1 << 1,  /* rows read its keys and write its settings */
    ROPE_LOCAL_BASE = 1 << 2,   /* layers with a window have another base, and no scaling */
    ROPE_UNTRUNCATED = 1 << 3,  /* YaRN's limits are not rounded to whole frequencies */
    ROPE_PARTIAL = 1 << 4,      /* any share of a head is turned */
    ROPE_LONG_ONLY = 1 << 5,    /* it has LongRoPE or no scaling */
    ROPE_ALWAYS_TYPED = 1 << 6, /* its class takes null for the scaling of the published models */
    ROPE_MSCALE = 1 << 7,       /* YaRN's gain may be on all of a head, as in DeepSeek */
};

struct qfs_architecture {
    const char *name;        /* in GGUF */
    const char *ollama_name; /* unless NULL: what Ollama calls it, with its own tensor names */
    const char *when;        /* unless NULL: what tells it from the next of that name */
    const char *model_type;
    const char *class_name;
    const struct qfs_value *const
        *values; /* may be NULL; each wins over those of values.c, and earlier ones */
    const struct qfs_stack *stacks;
    const struct qfs_setting *const *settings;
    unsigned rope; /* of enum qfs_rope_flag */
};

#define VALUES(...) ((const struct qfs_value *const[]){__VA_ARGS__, NULL})
#define SETTINGS(...) ((const struct qfs_setting *const[]){__VA_ARGS__, NULL})
#define STACKS(...) ((const struct qfs_stack[]){__VA_ARGS__, {0}})
#define STACK(stored, shown, count, ...)                \
    {                                                   \
        stored, shown, count, (const struct qfs_part[]) \
        {                                               \
            __VA_ARGS__,                                \
            {                                           \
                0                                       \
            }                                           \
        }                                               \
    }
#define OUTER(...) STACK("", "", "1", __VA_ARGS__)
#define LAYERS(...) STACK("blk.#.", "model.layers.#.", "layers", __VA_ARGS__)
