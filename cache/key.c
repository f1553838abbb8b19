#include "cache/key.h"

#include <glib.h>
#include <sys/random.h>

#ifdef QFS_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

void qfs_secret_init(struct qfs_secret *secret)
{
    /* A request of up to 256 bytes is never cut short. */
    if (getrandom(secret->bytes, sizeof secret->bytes, 0) != sizeof secret->bytes)
        g_error("the kernel gives no random numbers");
}

static XXH128_hash_t hash(const struct qfs_secret *secret, const void *data, size_t size)
{
    return XXH3_128bits_withSecret(data, size, secret->bytes, sizeof secret->bytes);
}

struct qfs_key qfs_key_make(const struct qfs_secret *secret, const void *description,
                            size_t description_size, const void *data, size_t data_size)
{
    XXH128_hash_t both[] = {hash(secret, description, description_size),
                            hash(secret, data, data_size)};
    XXH128_hash_t joined = hash(secret, both, sizeof both);

    return (struct qfs_key){joined.low64, joined.high64 ? joined.high64 : 1};
}

bool qfs_key_recall(const struct qfs_key_memo *memo, struct qfs_key *key)
{
    key->high = memo->high;
    key->low = memo->low;
    return key->high != 0;
}

void qfs_key_remember(struct qfs_key_memo *memo, struct qfs_key key)
{
    memo->low = key.low;
    memo->high = key.high;
}
