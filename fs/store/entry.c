#include "fs/store/entry.h"

#include <string.h>

struct qfs_entry *qfs_entry_new(enum qfs_entry_kind kind, const char *folder, const char *name,
                                const struct stat *like)
{
    struct qfs_entry *entry = g_atomic_rc_box_new0(struct qfs_entry);
    bool is_stored = kind == QFS_ENTRY_DIRECTORY || kind == QFS_ENTRY_FILE;

    entry->kind = kind;
    entry->path = qfs_path_join(folder, name);
    entry->name = entry->path + strlen(entry->path) - strlen(name);
    entry->stat = *like;
    entry->stat.st_mode &= S_IFMT | (is_stored ? 0555 : 0444);
    entry->stat.st_nlink = 1;
    entry->stat.st_blksize = 0;
    return entry;
}

static void append_bytes(GString *facts, const void *bytes, size_t size)
{
    g_string_append_len(facts, bytes, (gssize)size);
}

void qfs_entry_seal(struct qfs_entry *entry, const struct qfs_secret *secret)
{
    struct stat *stat = &entry->stat;
    const uint64_t basics[] = {entry->kind, stat->st_dev, stat->st_ino};
    g_autoptr(GString) facts = g_string_new(NULL);

    append_bytes(facts, basics, sizeof basics);
    if (entry->asset) {
        const uint64_t access[] = {stat->st_mode, stat->st_uid, stat->st_gid};
        const GPtrArray *files = entry->asset->sources->files;

        append_bytes(facts, access, sizeof access);
        for (guint i = 0; i < files->len; i++) {
            struct qfs_identity identity =
                qfs_identity_of(&((const struct qfs_source *)files->pdata[i])->stat);

            append_bytes(facts, &identity, sizeof identity);
        }
    }
    if (entry->text) {
        stat->st_size = (off_t)g_bytes_get_size(entry->text);
        append_bytes(facts, g_bytes_get_data(entry->text, NULL), (size_t)stat->st_size);
    } else if (entry->asset && entry->kind == QFS_ENTRY_VIEW) {
        stat->st_size = (off_t)entry->asset->view_size;
    }
    /* With fewer blocks, cp and tar would take the file for a sparse one. */
    stat->st_blocks = (stat->st_size + 511) / 512;

    /* The numbers 0 and 1 are FUSE's, and some programs keep inode numbers in signed integers. */
    stat->st_ino =
        qfs_key_make(secret, entry->path, strlen(entry->path), facts->str, facts->len).low >> 1 | 2;
}

struct qfs_entry *qfs_entry_ref(struct qfs_entry *entry)
{
    return g_atomic_rc_box_acquire(entry);
}

static void entry_clear(void *pointer)
{
    struct qfs_entry *entry = pointer;

    g_clear_pointer(&entry->asset, qfs_asset_unref);
    g_clear_pointer(&entry->text, g_bytes_unref);
    g_free(entry->path);
}

void qfs_entry_unref(struct qfs_entry *entry)
{
    g_atomic_rc_box_release_full(entry, entry_clear);
}
