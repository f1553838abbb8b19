/* Names for content: XXH3-128 under a secret, so that no file can be made to alias another. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct qfs_key {
    uint64_t low, high;
};

struct qfs_secret {
    uint8_t bytes[192];
};

void qfs_secret_init(struct qfs_secret *secret);

/* The key of a description (such as a job) together with its data. Its `high` is never zero. */
struct qfs_key qfs_key_make(const struct qfs_secret *secret, const void *description,
                            size_t description_size, const void *data, size_t data_size);

static inline bool qfs_key_equal(struct qfs_key a, struct qfs_key b)
{
    return a.low == b.low && a.high == b.high;
}

/* A place to remember a key, which threads may share without a lock. Starts as all zeros. */
struct qfs_key_memo {
    _Atomic uint64_t low, high;
};

/* Returns false if the memo is empty. */
bool qfs_key_recall(const struct qfs_key_memo *memo, struct qfs_key *key);

/* Every caller must store the same key. */
void qfs_key_remember(struct qfs_key_memo *memo, struct qfs_key key);
