#include "fs/store/entry.h"

#include "codec/model/document.h"

#include <string.h>

struct stat qfs_entry_attributes(enum qfs_entry_kind kind, const struct stat *like)
{
    struct stat stat = *like;

    stat.st_mode &= S_IFMT | (kind == QFS_ENTRY_DIRECTORY || kind == QFS_ENTRY_FILE ? 0555 : 0444);
    stat.st_nlink = 1;
    stat.st_blksize = 0;
    return stat;
}

struct qfs_entry *qfs_entry_new(enum qfs_entry_kind kind, const char *folder, const char *name,
                                const struct stat *like)
{
    struct qfs_entry *entry = qfs_entry_ref(g_new0(struct qfs_entry, 1));

    entry->kind = kind;
    entry->path = qfs_path_join(folder, name);
    entry->name = g_strdup(name);
    entry->stat = qfs_entry_attributes(kind, like);
    return entry;
}

static void append_bytes(GString *facts, const void *bytes, size_t size)
{
    g_string_append_len(facts, bytes, (gssize)size);
}

void qfs_entry_seal(struct qfs_entry *entry, const struct qfs_secret *secret)
{
    struct stat *stat = &entry->stat;
    /* A folder outlasts the model that it shows, as a real one would. */
    const uint64_t basics[] = {entry->kind, stat->st_dev,
                               entry->kind == QFS_ENTRY_FOLDER ? 0 : stat->st_ino};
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
    if (entry->error) {
        stat->st_size = (off_t)strlen(entry->error);
        g_string_append(facts, entry->error);
    } else if (entry->asset && entry->kind != QFS_ENTRY_FILE) {
        stat->st_size =
            (off_t)g_array_index(entry->asset->summary.members, struct qfs_member, entry->member)
                .size;
    }
    /* With fewer blocks, cp and tar would take the file for a sparse one. */
    stat->st_blocks = (stat->st_size + 511) / 512;

    /* The numbers 0 and 1 are FUSE's, and some programs keep inode numbers in signed integers. */
    stat->st_ino =
        qfs_key_make(secret, entry->path, strlen(entry->path), facts->str, facts->len).low >> 1 | 2;
}

void qfs_entry_rename(struct qfs_entry *entry, const char *name)
{
    g_free(entry->name);
    entry->name = g_strdup(name);
}

const struct qfs_image *qfs_entry_image(const struct qfs_entry *view)
{
    return view->asset->content->images->pdata[view->member];
}

const char *qfs_entry_text(const struct qfs_entry *document_or_error)
{
    const struct qfs_entry *entry = document_or_error;

    if (entry->error)
        return entry->error;
    return g_bytes_get_data(
        g_array_index(entry->asset->content->documents, struct qfs_document, entry->member).text,
        NULL);
}

struct qfs_entry *qfs_entry_ref(struct qfs_entry *entry)
{
    entry->references++;
    return entry;
}

void qfs_entry_unref(struct qfs_entry *entry)
{
    if (--entry->references > 0)
        return;
    g_clear_pointer(&entry->asset, qfs_asset_unref);
    g_free(entry->error);
    g_free(entry->name);
    g_free(entry->path);
    g_free(entry);
}
