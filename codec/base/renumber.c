#include "codec/base/renumber.h"

#include "codec/base/mount_facts.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <xxhash.h>

enum {
    /* A handle on FUSE is the halves of the daemon's node id, the high one first, and one more. */
    FUSE_HANDLE_TYPE = 0x81,
    FUSE_HANDLE_WORDS = 3,
    /* A device's number passes to another filesystem after an unmount. */
    TYPE_LIFE_US = G_USEC_PER_SEC / 2,
    SETTLING_SECONDS = 2,
    CLOCK_SKEW_SECONDS = 300,
};

/* A thread asks about one device again and again, even after it has been detached. */
static bool has_type(dev_t device, const char *prefix)
{
    static _Thread_local struct {
        dev_t device;
        gint64 at;
        char type[32];
    } last;
    gint64 now = g_get_monotonic_time();

    if (last.device != device || now - last.at > TYPE_LIFE_US) {
        g_autofree char *facts = qfs_mount_facts_of(device);

        if (facts || last.device != device)
            g_strlcpy(last.type, facts ? facts : "", sizeof last.type);
        last.device = device;
        last.at = now;
    }
    return g_str_has_prefix(last.type, prefix);
}

/*
 * A FUSE daemon that has no numbers of its own shows its node ids, which last only while the kernel
 * holds the inode. rclone has others, which last only while it caches the folder.
 */
bool qfs_has_passing_number(int fd, const struct stat *stat)
{
    uint32_t words[FUSE_HANDLE_WORDS];
    _Alignas(struct file_handle) char space[sizeof(struct file_handle) + sizeof words];
    struct file_handle *handle = (struct file_handle *)space;
    int mount;

    if (major(stat->st_dev) != 0)
        return false;
    handle->handle_bytes = sizeof words;
    if (name_to_handle_at(fd, "", handle, &mount, AT_EMPTY_PATH) != 0)
        return errno != EOVERFLOW && has_type(stat->st_dev, "fuse");
    if (handle->handle_type != FUSE_HANDLE_TYPE || handle->handle_bytes != sizeof words)
        return false;
    memcpy(words, handle->f_handle, sizeof words);
    return ((uint64_t)words[0] << 32 | words[1]) == stat->st_ino ||
           has_type(stat->st_dev, "fuse.rclone ");
}

/* Where times are whole seconds, only its number tells a file from the next of the same second. */
static bool may_get_a_double(const struct stat *file)
{
    time_t now = time(NULL);

    return file->st_ctim.tv_nsec == 0 && file->st_ctime > now - SETTLING_SECONDS &&
           file->st_ctime < now + CLOCK_SKEW_SECONDS;
}

void qfs_renumber(int fd, struct stat *stat, const char *folder, const char *name)
{
    bool is_file = !S_ISDIR(stat->st_mode);

    if (!qfs_has_passing_number(fd, stat) || (is_file && may_get_a_double(stat)))
        return;

    g_autofree char *path = g_canonicalize_filename(name, folder);
    /* With the owner in it, nobody can make a file that is taken for somebody else's. */
    const int64_t state[] = {stat->st_uid, stat->st_size, stat->st_mtim.tv_sec,
                             stat->st_mtim.tv_nsec};

    stat->st_ino =
        XXH3_64bits_withSeed(path, strlen(path), is_file ? XXH3_64bits(state, sizeof state) : 0);
}
