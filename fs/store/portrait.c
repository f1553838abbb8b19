#include "fs/store/portrait.h"

#include <string.h>

/*
 * GVariant's spelling of: stat, kind, member; path; the asset's folder and file; an error's text.
 */
#define FORMAT "(ayuuayayayay)"

enum field {
    STAT,
    KIND,
    MEMBER,
    PATH,
    FOLDER,
    FILE_NAME,
    ERROR_TEXT,
};

GBytes *qfs_portrait_of(const struct qfs_entry *entry)
{
    const struct qfs_asset *asset = entry->asset;
    g_autoptr(GVariant) all = g_variant_ref_sink(g_variant_new(
        "(@ayuu^ay^ay^ay^ay)",
        g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, &entry->stat, sizeof entry->stat, 1),
        entry->kind, entry->member, entry->path, asset ? asset->sources->folder : "",
        asset ? asset->file : "", entry->error ? entry->error : ""));

    return g_variant_get_data_as_bytes(all);
}

static GVariant *field_of(GBytes *portrait, enum field field)
{
    g_autoptr(GVariant) all =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(FORMAT), portrait, FALSE));

    return g_variant_get_child_value(all, field);
}

static char *text_of(GBytes *portrait, enum field field)
{
    g_autoptr(GVariant) text = field_of(portrait, field);

    return g_variant_dup_bytestring(text, NULL);
}

static unsigned number_of(GBytes *portrait, enum field field)
{
    g_autoptr(GVariant) number = field_of(portrait, field);

    return g_variant_get_uint32(number);
}

static struct stat stat_of(GBytes *portrait)
{
    g_autoptr(GVariant) bytes = field_of(portrait, STAT);
    struct stat stat = {0};

    if (g_variant_get_size(bytes) == sizeof stat)
        g_variant_store(bytes, &stat);
    return stat;
}

struct qfs_entry *qfs_portrait_find(struct qfs_tree *tree, GBytes *portrait, GError **error)
{
    g_autofree char *path = text_of(portrait, PATH);
    g_auto(GStrv) names = g_strsplit(path, "/", 0);
    g_autoptr(GError) failure = NULL;
    g_autoptr(qfs_entry) entry = qfs_tree_root(tree, &failure);

    for (char **name = names; entry && *name; name++) {
        g_autoptr(qfs_entry) parent = g_steal_pointer(&entry);

        if (S_ISDIR(parent->stat.st_mode))
            entry = qfs_tree_lookup(tree, parent, *name, &failure);
    }
    if (entry && entry->stat.st_ino == stat_of(portrait).st_ino)
        return g_steal_pointer(&entry);
    if (!failure || failure->code == ENOENT || failure->code == ENOTDIR)
        return qfs_null(qfs_fail_as(error, ESTALE, "%s: it has gone", path));
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

struct qfs_sources *qfs_portrait_sources(const struct qfs_tree *tree, GBytes *portrait)
{
    g_autofree char *folder = text_of(portrait, FOLDER);

    return qfs_sources_new(&tree->root, folder);
}

struct qfs_entry *qfs_portrait_revive(const struct qfs_tree *tree, GBytes *portrait,
                                      struct qfs_sources *sources, unsigned users)
{
    g_autofree char *path = text_of(portrait, PATH);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *file = text_of(portrait, FILE_NAME);
    struct stat stat = stat_of(portrait);
    struct qfs_entry *entry = qfs_entry_new(number_of(portrait, KIND), folder, name, &stat);
    struct qfs_content_request request = {tree->options.model, entry->kind == QFS_ENTRY_DOCUMENT};

    entry->stat = stat;
    entry->member = number_of(portrait, MEMBER);
    if (entry->kind == QFS_ENTRY_ERROR) {
        entry->error = text_of(portrait, ERROR_TEXT);
        qfs_sources_free(sources);
    } else {
        entry->asset = qfs_asset_new_held(sources, file, request, users);
        qfs_asset_expect(entry->asset,
                         entry->kind == QFS_ENTRY_FILE ? QFS_ASSET_FILE : QFS_ASSET_MODEL,
                         entry->member, (uint64_t)stat.st_size);
    }
    return entry;
}
