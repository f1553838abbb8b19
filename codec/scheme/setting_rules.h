/* What qfs knows of the keys that quantizers write, and of the words that unknown keys are made of.
 */
#pragma once

#include "codec/scheme/settings.h"

/* Keys, methods and values are given as for qfs_is_one_of(). */
struct qfs_setting_rule {
    const char *keys;
    const char *methods; /* NULL for all */
    const char *values;  /* what it may be besides empty; NULL for anything, however nested */
    bool is_outermost;   /* it holds only there, since that is where a scheme reads it */
    bool lists_layers;   /* its keys are names of layers, and what they have are settings */
};

/* NULL if the key is unknown. */
const struct qfs_setting_rule *qfs_setting_rule_find(const struct qfs_announcement *announcement,
                                                     const char *key, bool is_outermost);

enum qfs_topic {
    /* These may change the values. */
    QFS_TOPIC_CERTAIN = 1 << 0,   /* words that only quantizers use so */
    QFS_TOPIC_TRANSFORM = 1 << 1, /* of a layer's input or output, which the weights must match */
    QFS_TOPIC_BRANCH = 1 << 2,    /* a term that is added to the layer's */
    QFS_TOPIC_LAYOUT = 1 << 3,
    QFS_TOPIC_ARITHMETIC = 1 << 4,
    QFS_TOPIC_FORM = 1 << 5, /* only if it is the form of a SUBJECT */
    QFS_TOPICS_OF_CONCERN = (1 << 6) - 1,

    /* These say what a key is about. */
    QFS_TOPIC_SUBJECT = 1 << 6,
    QFS_TOPIC_ACTIVATION = 1 << 7,
    QFS_TOPIC_REMARKS = 1 << 8,   /* a quantizer's notes on its own run */
    QFS_TOPIC_UNRELATED = 1 << 9, /* to the stored weights */
    QFS_TOPIC_WEIGHT = 1 << 10,   /* the weights themselves, even beside a word of activations */
    QFS_TOPIC_NAMING = 1 << 11,   /* its strings are names or prose */
    QFS_TOPICS_ALL = (1 << 12) - 1,
};

/* Which of the `asked` topics the words in a key or a value have. */
unsigned qfs_topics_of(const char *text, unsigned asked);

/* Whether it only names a type of numbers or a container, which the tensors tell for themselves. */
bool qfs_setting_names_type(const char *text);
