/* What a Hugging Face tokenizer does to a text before its model sees it. */
#pragma once

#include "codec/model/tokenizer/preparation.h"

enum qfs_text_step {
    QFS_STEP_COMPOSE = 1 << 0,
    QFS_STEP_LOWER_CASE = 1 << 1,
    QFS_STEP_STRIP_ACCENTS = 1 << 2,
    QFS_STEP_MAP = 1 << 3, /* SentencePiece's compiled replacements */
    QFS_STEP_COLLAPSE_SPACES = 1 << 4,
    QFS_STEP_TRIM = 1 << 5,
    QFS_STEP_MARK_SPACES = 1 << 6,
    QFS_STEP_CUT_AT_MARKS = 1 << 7,
    QFS_STEP_BYTES = 1 << 8,
    QFS_STEP_PATTERNS = 1 << 9,
    QFS_STEP_WORDS = 1 << 10,
    QFS_STEP_BERT_CLEAN = 1 << 11,
    QFS_STEP_BERT_WORDS = 1 << 12,
};

struct qfs_steps {
    unsigned taken; /* of enum qfs_text_step */
    enum qfs_prefix prefix;
    GPtrArray *splits; /* regular expressions, applied in turn */
    GBytes *map;       /* or NULL */
};

/* Reads those of a tokenizer.json. Fails at one that llama.cpp has for no kind of tokenizer. */
bool qfs_steps_read(struct qfs_steps *steps, const cJSON *pipeline, GError **error);

void qfs_steps_add_split(struct qfs_steps *steps, const char *pattern);

/* Takes over `map`. */
void qfs_steps_set_map(struct qfs_steps *steps, GBytes *map);

/* Whether it takes all of the steps `needed`, and no others but the `optional` ones. */
bool qfs_steps_are(const struct qfs_steps *steps, unsigned needed, unsigned optional);

void qfs_steps_clear(struct qfs_steps *steps);
