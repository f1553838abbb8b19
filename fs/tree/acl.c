#include "fs/tree/acl.h"

#include "codec/base/root.h"
#include "codec/base/size.h"

#include <sys/xattr.h>

/*
 * An NFSv4 ACL (RFC 7530, section 6) in big-endian words: a count of entries, and for each its
 * type, flags and rights, the length of a name, and that name padded to whole words.
 */
enum {
    TYPE,
    FLAGS,
    RIGHTS,
    NAME_LENGTH,
    NAME,
};

enum {
    TYPE_AUDIT = 2,
    TYPE_ALARM = 3,
    FLAG_INHERIT_ONLY = 8,
    /* One that only restates a mode has six entries or so. */
    WORDS_MAX = 1024,
};

static bool entry_exceeds_mode(const uint32_t *entry)
{
    static const char *const classes[] = {"OWNER@", "GROUP@", "EVERYONE@", NULL};
    uint32_t type = GUINT32_FROM_BE(entry[TYPE]);
    g_autofree char *name =
        g_strndup((const char *)&entry[NAME], GUINT32_FROM_BE(entry[NAME_LENGTH]));

    return type != TYPE_AUDIT && type != TYPE_ALARM &&
           !(GUINT32_FROM_BE(entry[FLAGS]) & FLAG_INHERIT_ONLY) && !g_strv_contains(classes, name);
}

static bool nfs4_exceeds_mode(const uint32_t *words, size_t count)
{
    size_t at = 1;

    for (uint32_t left = count ? GUINT32_FROM_BE(words[0]) : 0; left > 0; left--) {
        if (at + NAME > count)
            return true;

        const uint32_t *entry = words + at;

        at += NAME + qfs_size_divide_up(GUINT32_FROM_BE(entry[NAME_LENGTH]), sizeof *words);
        if (at > count || entry_exceeds_mode(entry))
            return true;
    }
    return false;
}

static bool means_none(int code)
{
    return code == ENODATA || code == EOPNOTSUPP;
}

bool qfs_acl_exceeds_mode(int fd)
{
    g_autofree char *handle = qfs_root_handle(fd);
    uint32_t words[WORDS_MAX];

    if (getxattr(handle, "system.posix_acl_access", NULL, 0) >= 0 || !means_none(errno))
        return true;

    /* An NFSv4 server gives every file an ACL, so its mere presence means nothing. */
    ssize_t size = getxattr(handle, "system.nfs4_acl", words, sizeof words);

    return size < 0 ? !means_none(errno) : nfs4_exceeds_mode(words, (size_t)size / sizeof *words);
}
