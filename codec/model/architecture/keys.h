/*
 * The keys under "ARCHITECTURE.", which are given here without that prefix. Reading one accounts
 * for it, so that a mapping can tell at its end whether the file said anything else.
 */
#pragma once

#include "codec/container/container.h"

struct qfs_keys {
    const struct qfs_container *container;
    const char *architecture;
    GHashTable *read;    /* the set of each struct qfs_gguf_field that is accounted for */
    GHashTable *assumed; /* key to a const double, which takes the place of the file's value */
    GHashTable *lists;   /* a struct qfs_gguf_field to its numbers, once they are read */
};

void qfs_keys_init(struct qfs_keys *keys, const struct qfs_container *container,
                   const char *architecture);
void qfs_keys_clear(struct qfs_keys *keys);

typedef struct qfs_keys qfs_keys;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(qfs_keys, qfs_keys_clear)

/* These two only look. They know the other spellings of a key, as the readers below do. */
bool qfs_keys_has(const struct qfs_keys *keys, const char *key);
double qfs_keys_peek(const struct qfs_keys *keys, const char *key); /* 0 unless it is a number */

/* Whether the file has the key, or a value is assumed for it. */
bool qfs_keys_gives(const struct qfs_keys *keys, const char *key);

/* The key's full name, for a caller that reads the field itself; or NULL if the file lacks it. */
char *qfs_keys_take(struct qfs_keys *keys, const char *key);

/*
 * Any number or boolean, which an array may repeat, or `fallback` if the key is missing. It is NaN
 * if the field is something else. Fails if two spellings disagree.
 */
bool qfs_keys_number(struct qfs_keys *keys, const char *key, double fallback, double *number,
                     GError **error);

/*
 * A whole number below 2^31, or a finite f32. A key that is missing or 0 gives `fallback`, and
 * fails if that is QFS_REQUIRED. None may be negative.
 */
#define QFS_REQUIRED (-1)
bool qfs_keys_count(struct qfs_keys *keys, const char *key, double fallback, uint64_t *count,
                    GError **error);
bool qfs_keys_real(struct qfs_keys *keys, const char *key, double fallback, float *real,
                   GError **error);

bool qfs_keys_flag(struct qfs_keys *keys, const char *key, bool fallback, bool *flag,
                   GError **error);

/* Gives NULL unless the key is a list. `keys` keeps it. */
bool qfs_keys_list(struct qfs_keys *keys, const char *key, const GArray **list, GError **error);

/* An item of a list, or a lone number. Fails if there is neither. */
bool qfs_keys_item(struct qfs_keys *keys, const char *key, uint64_t index, double *number,
                   GError **error);

/* Whether two numbers are the same, but for what a way through f32 or through text does to one. */
bool qfs_keys_agree(double a, double b);
