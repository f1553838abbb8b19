/* What a model's header, and the files beside it, say about how it was quantized. */
#pragma once

#include "codec/container/container.h"

/* Its method has had several spellings, and its layers may follow several conventions. */
#define QFS_AUTO_ROUND "auto-round|auto_round|intel/auto-round"

enum {
    QFS_ANNOUNCEMENTS_MAX = 32,
};

/* One quantization_config, or what stands for that elsewhere. */
struct qfs_announcement {
    const char *method; /* its quant_method, or the one that its place or keys imply; or NULL */
    const char *also;   /* unless NULL: a second method, for some of the layers */
    const char *place;  /* for people: the name of its file */
    bool is_in_header;
    cJSON *settings;    /* with keys in lower case */
    GHashTable *by_key; /* the members of `settings` */
};

/* A model may have several announcements, and they need not agree. None outranks another. */
struct qfs_quantization {
    const cJSON *config;               /* all of config.json; may be NULL, as may the next two */
    const char *method;                /* the first that is announced */
    struct qfs_container *side_scales; /* a file that holds the scales of the model's FP8 */
    size_t count;
    struct qfs_announcement announcements[QFS_ANNOUNCEMENTS_MAX];
};

/*
 * Whether `text` is one of `choices`, in any letter case. They are separated by bars, and each may
 * begin or end with a star that stands for anything. NULL is none of them.
 */
bool qfs_is_one_of(const char *text, const char *choices);

/* Whether it announces one of these methods, given as for qfs_is_one_of(). */
bool qfs_announces(const struct qfs_announcement *announcement, const char *methods);

/* The first announcement of one of `methods` that comes after `last`, which may be NULL. */
const struct qfs_announcement *qfs_announcement_next(const struct qfs_quantization *quantization,
                                                     const struct qfs_announcement *last,
                                                     const char *methods);

#define QFS_EACH_ANNOUNCEMENT(name, quantization, methods) \
    for (const struct qfs_announcement *(name) = NULL;     \
         ((name) = qfs_announcement_next(quantization, name, methods));)

bool qfs_quantization_is(const struct qfs_quantization *quantization, const char *methods);

/* The same, going only by the header of the model's own file. */
bool qfs_header_announces(const struct qfs_quantization *quantization, const char *methods);

/* A member of the settings, in constant time. NULL if it is missing or null. */
const cJSON *qfs_setting(const struct qfs_announcement *announcement, const char *key);

/* The same if it is a string. */
const char *qfs_setting_text(const struct qfs_announcement *announcement, const char *key);

/* A string or a number as it is spelled, or "true" or "false". NULL for anything else. */
const char *qfs_setting_spelling(const cJSON *value);

/* Whether the value turns nothing on: missing, null, false, 0, "none", empty, or made of such. */
bool qfs_setting_is_off(const cJSON *value);

/* Puts every key in lower case. Then the members of the object `inner`, if any, join the outer. */
void qfs_settings_normalize(cJSON *settings, const char *inner);

void qfs_quantization_free(struct qfs_quantization *quantization);
