#include "fs/tree/entry_factory.h"

#include "codec/base/text.h"
#include "fs/output/log.h"

#include <stdatomic.h>
#include <string.h>

struct qfs_entry_list qfs_entry_list_make(struct qfs_store *store, struct qfs_entry *directory,
                                          const char *only)
{
    return (struct qfs_entry_list){store, directory, only,
                                   g_ptr_array_new_with_free_func((GDestroyNotify)qfs_entry_unref),
                                   g_hash_table_new(qfs_text_hash, g_str_equal)};
}

void qfs_entry_list_clear(struct qfs_entry_list *list)
{
    g_clear_pointer(&list->names, g_hash_table_unref);
    g_clear_pointer(&list->entries, g_ptr_array_unref);
}

bool qfs_entry_list_wants(const struct qfs_entry_list *list, const char *name)
{
    return (!list->only || g_str_equal(list->only, name)) &&
           !g_hash_table_contains(list->names, name);
}

void qfs_entry_list_add(struct qfs_entry_list *list, struct qfs_entry *entry)
{
    entry->is_screened = !qfs_access_leads_on(&list->directory->stat, &entry->way);
    list->is_outdated |= entry->is_outdated;
    g_hash_table_add(list->names, entry->name);
    g_ptr_array_add(list->entries, entry);
}

/* The owner and times of `like`, with no more than these permissions. */
static struct qfs_attributes attributes_like(const struct stat *like, mode_t permissions)
{
    struct stat stat = *like;

    stat.st_mode &= S_IFMT | permissions;
    stat.st_nlink = 1;
    stat.st_blksize = 0;
    return (struct qfs_attributes){stat};
}

static struct qfs_attributes attributes_of_entry(const struct qfs_entry *entry)
{
    return (struct qfs_attributes){entry->stat, entry->way, entry->is_outdated};
}

static struct qfs_entry *make_entry(enum qfs_entry_kind kind, const char *folder, const char *name,
                                    struct qfs_attributes attributes)
{
    struct qfs_entry *entry = qfs_entry_new(kind, folder, name, &attributes.stat);

    entry->way = attributes.way;
    entry->is_outdated = attributes.is_outdated;
    return entry;
}

static void narrow(const struct qfs_store *store, struct qfs_attributes *attributes,
                   const GPtrArray *files, enum qfs_access_witness witness)
{
    if (store->options.shared)
        qfs_access_narrow(attributes, &store->root, (const void *)files->pdata, files->len,
                          witness);
}

/* `files` are some of the version's, and `documents` may be NULL. */
static struct qfs_attributes attributes_of(const struct qfs_store *store,
                                           const struct qfs_version *version,
                                           const GPtrArray *files,
                                           const struct qfs_document_set *documents,
                                           enum qfs_access_witness witness)
{
    struct qfs_attributes attributes =
        attributes_like(&qfs_sources_first_present(version->sources)->stat, 0444);

    narrow(store, &attributes, files, witness);
    if (documents)
        narrow(store, &attributes, documents->sources->files, witness);
    return attributes;
}

struct qfs_attributes qfs_attributes_of_views(const struct qfs_store *store,
                                              const struct qfs_version *version)
{
    return attributes_of(store, version, version->sources->files, NULL, QFS_WITNESS_NONE);
}

bool qfs_entry_access_holds(const struct qfs_store *store, const struct qfs_entry *file)
{
    const struct qfs_version *version = file->version;

    if (!store->options.shared || !version)
        return !store->options.shared;

    struct qfs_attributes now =
        file->kind == QFS_ENTRY_TEXT
            ? attributes_of(store, version, version->key_files, file->documents,
                            QFS_WITNESS_SUCCESSOR)
            : attributes_like(&qfs_sources_first_present(version->sources)->stat,
                              file->kind == QFS_ENTRY_FILE ? 0555 : 0444);

    if (file->kind != QFS_ENTRY_TEXT)
        narrow(store, &now, version->sources->files, QFS_WITNESS_DESCRIPTOR);
    return qfs_access_same(&now.stat, &file->stat);
}

/* Gives a finished entry its size and its inode number, and returns it. */
static struct qfs_entry *seal(const struct qfs_store *store, struct qfs_entry *entry, uint64_t size)
{
    struct stat *stat = &entry->stat;
    /* A directory keeps its number through a chmod, and a folder outlasts the model that it shows.
     */
    bool is_file = !S_ISDIR(stat->st_mode);
    /* The root is one inode to the kernel, whatever becomes of the store. */
    bool is_root = g_str_equal(entry->path, ".");
    const uint64_t facts[] = {entry->kind,
                              is_root ? 0 : entry->mirrors.device,
                              is_root ? 0 : entry->mirrors.inode,
                              is_file ? entry->version->files_digest : 0,
                              is_file ? stat->st_mode : 0,
                              is_file ? stat->st_uid : 0,
                              is_file ? stat->st_gid : 0,
                              entry->documents ? entry->documents->digest
                              : entry->text
                                  ? qfs_key_make(&store->secret, "", 0, entry->text, size).low
                                  : 0};

    stat->st_size = (off_t)size;
    /* With fewer blocks, cp and tar would take the file for a sparse one. */
    stat->st_blocks = (stat->st_size + 511) / 512;
    /* The numbers 0 and 1 are FUSE's, and some programs keep inode numbers in signed integers. */
    stat->st_ino =
        qfs_key_make(&store->secret, entry->path, strlen(entry->path), facts, sizeof facts).low >>
            1 |
        2;
    return entry;
}

static struct qfs_attributes attributes_of_stored(const struct qfs_store *store,
                                                  const struct qfs_source *source)
{
    struct qfs_attributes attributes = attributes_like(&source->stat, 0555);

    if (store->options.shared)
        qfs_access_narrow(&attributes, &store->root, &source, 1, QFS_WITNESS_NONE);
    return attributes;
}

bool qfs_entry_list_may_tell(const struct qfs_entry_list *list, const struct stat *shown,
                             GError **error)
{
    const struct qfs_entry *directory = list->directory;

    return !list->store->options.shared || list->only || directory->is_outdated ||
           qfs_access_same(shown, &directory->stat) ||
           qfs_fail_as(error, ESTALE, "%s: it changed while it was listed", directory->path);
}

struct qfs_snapshot *qfs_entry_list_snapshot(const struct qfs_entry_list *list, const char *folder,
                                             GError **error)
{
    g_autoptr(qfs_snapshot) snapshot = qfs_catalog_snapshot(list->store->catalog, folder, error);

    if (!snapshot || list->only || !list->directory->mirrors.inode)
        return g_steal_pointer(&snapshot);

    struct qfs_attributes listed = attributes_of_stored(
        list->store, &(struct qfs_source){snapshot->folder, .stat = snapshot->stat});

    return qfs_entry_list_may_tell(list, &listed.stat, error) ? g_steal_pointer(&snapshot) : NULL;
}

static struct qfs_entry *make_stored(const struct qfs_store *store, const char *folder,
                                     const char *name, const struct stat *stat)
{
    g_autofree char *path = qfs_path_join(folder, name);
    struct qfs_entry *entry =
        make_entry(S_ISREG(stat->st_mode) ? QFS_ENTRY_FILE : QFS_ENTRY_DIRECTORY, folder, name,
                   attributes_of_stored(store, &(struct qfs_source){path, .stat = *stat}));

    if (entry->kind == QFS_ENTRY_FILE)
        entry->version = qfs_version_new_plain(&store->root, folder, name, stat);
    else
        entry->mirrors = qfs_identity_of(stat);
    return seal(store, entry, (uint64_t)stat->st_size);
}

struct qfs_entry *qfs_entry_of_root(struct qfs_store *store, GError **error)
{
    struct stat stat;

    return qfs_root_stat(&store->root, ".", &stat)
               ? make_stored(store, ".", ".", &stat)
               : qfs_null(qfs_fail_errno(error, "cannot look at the store"));
}

/* Whether a directory is `entry` or one above it, as one behind a link may be. */
static bool is_ancestor(const struct qfs_entry *entry, const struct stat *directory)
{
    while (entry && (entry->mirrors.device != directory->st_dev ||
                     entry->mirrors.inode != directory->st_ino))
        entry = entry->parent;
    return entry != NULL;
}

bool qfs_entry_of_stored(struct qfs_entry_list *list, const char *folder, const char *name,
                         struct qfs_entry **entry, GError **error)
{
    g_autofree char *path = qfs_path_join(folder, name);
    struct stat stat;

    *entry = NULL;
    if (qfs_root_stat(&list->store->root, path, &stat)) {
        if (S_ISREG(stat.st_mode) ||
            (S_ISDIR(stat.st_mode) && !is_ancestor(list->directory, &stat)))
            *entry = make_stored(list->store, folder, name, &stat);
        if (*entry && S_ISDIR(stat.st_mode))
            (*entry)->parent = qfs_entry_ref(list->directory);
        return true;
    }
    /* A link that loops is as absent as one that dangles. One name must not cost a whole listing.
     */
    if (errno != EXDEV)
        return errno == ENOENT || errno == ELOOP || errno == ENOTDIR ||
               (!list->only && !qfs_error_is_surely_transient(errno)) ||
               qfs_fail_errno(error, "%s", path);
    if (!atomic_exchange(&list->store->link_refused, true))
        qfs_log("%s: a shared mount does not show links like this one, which leads out of the "
                "store; allow its target with --link-root",
                path);
    return true;
}

static struct qfs_entry *make_file(enum qfs_entry_kind kind, const char *folder, const char *name,
                                   struct qfs_version *version, struct qfs_attributes attributes)
{
    struct qfs_entry *entry = make_entry(kind, folder, name, attributes);

    entry->version = qfs_version_ref(version);
    return entry;
}

struct qfs_entry *qfs_entry_of_view(const struct qfs_entry_list *list, const char *name,
                                    const struct qfs_found_model *model, unsigned index,
                                    const struct qfs_attributes *attributes)
{
    const struct qfs_suffixes *suffixes = &list->store->suffixes;
    const struct qfs_summary *summary = &model->version->summary;
    const struct qfs_view_summary *view = qfs_summary_view(summary, index);
    g_autofree char *first_name =
        index ? g_strconcat(model->label, suffixes->folder, "/", view->name, NULL)
              : g_strconcat(model->label, suffixes->view, NULL);
    struct qfs_entry *entry = make_file(QFS_ENTRY_VIEW, model->version->sources->folder, first_name,
                                        model->version, *attributes);

    g_free(entry->name);
    entry->name = g_strdup(name);
    entry->view_index = index;
    /* Archivers look for a file's other names only if it says that it has some. */
    if (!summary->is_unloadable && (index || !summary->needs_shards))
        entry->stat.st_nlink = 2;
    return seal(list->store, entry, view->size);
}

struct qfs_entry *qfs_entry_of_error(const struct qfs_entry_list *list, const char *name,
                                     struct qfs_version *version)
{
    struct qfs_entry *entry =
        make_file(QFS_ENTRY_TEXT, list->directory->path, name, version,
                  attributes_of(list->store, version, version->key_files, NULL, QFS_WITNESS_NONE));

    entry->text = g_strconcat(version->problem, "\n", NULL);
    return seal(list->store, entry, strlen(entry->text));
}

struct qfs_entry *qfs_entry_of_document(const struct qfs_entry_list *list, const char *name,
                                        struct qfs_version *version,
                                        struct qfs_document_set *documents, GBytes *text)
{
    struct qfs_entry *entry = make_file(
        QFS_ENTRY_TEXT, list->directory->path, name, version,
        attributes_of(list->store, version, version->key_files, documents, QFS_WITNESS_NONE));

    entry->documents = qfs_document_set_ref(documents);
    entry->text = (char *)g_bytes_get_data(text, NULL);
    return seal(list->store, entry, g_bytes_get_size(text));
}

/* That of a folder for those who may read a file. */
static mode_t folder_mode(mode_t file)
{
    return S_IFDIR | (file & 0444) | (file & 0444) >> 2;
}

static struct qfs_entry *make_folder(const struct qfs_entry_list *list, const char *name,
                                     struct qfs_attributes attributes, const char *label,
                                     const char *model_folder, const char *inner)
{
    struct qfs_entry *entry = make_entry(QFS_ENTRY_FOLDER, list->directory->path, name, attributes);

    entry->parent = qfs_entry_ref(list->directory);
    entry->label = g_strdup(label);
    entry->model_folder = g_strdup(model_folder);
    entry->inner = g_strdup(inner);
    return entry;
}

/* Those who may read the model may enter its folder. */
static struct qfs_attributes attributes_of_folder(const struct qfs_store *store,
                                                  const struct qfs_version *version)
{
    struct qfs_attributes attributes =
        attributes_of(store, version, version->key_files, NULL, QFS_WITNESS_NONE);

    attributes.stat.st_mode = folder_mode(attributes.stat.st_mode);
    return attributes;
}

struct qfs_entry *qfs_entry_of_model_folder(const struct qfs_entry_list *list, const char *name,
                                            const char *label, const struct qfs_version *version)
{
    struct qfs_entry *entry = make_folder(list, name, attributes_of_folder(list->store, version),
                                          label, version->sources->folder, ".");

    return seal(list->store, entry, 0);
}

/* The kernel allows a directory only one name, so this is an inode of its own. */
struct qfs_entry *qfs_entry_of_subfolder(const struct qfs_entry_list *list,
                                         const struct qfs_found_model *model, const char *inner,
                                         const struct qfs_entry *like)
{
    g_autofree char *name = g_path_get_basename(inner);
    struct qfs_attributes attributes =
        like ? attributes_of_entry(like) : attributes_of_folder(list->store, model->version);
    struct qfs_entry *entry =
        make_folder(list, name, attributes, model->label, model->version->sources->folder, inner);

    if (like)
        entry->mirrors = like->mirrors;
    return seal(list->store, entry, 0);
}

struct qfs_entry *qfs_entry_of_twin(const struct qfs_entry_list *list, const char *name,
                                    const struct qfs_entry *stored)
{
    struct qfs_entry *entry =
        make_folder(list, name, attributes_of_entry(stored), NULL, stored->path, NULL);

    entry->kind = QFS_ENTRY_TWIN;
    entry->mirrors = stored->mirrors;
    return seal(list->store, entry, 0);
}

struct qfs_entry *qfs_entry_of_ollama(const struct qfs_entry_list *list, const char *name,
                                      enum qfs_entry_kind kind, const struct qfs_sources *sources,
                                      const char *label, const char *inner)
{
    struct qfs_attributes attributes = attributes_like(&qfs_sources_first_present(sources)->stat,
                                                       kind == QFS_ENTRY_NAME ? 0555 : 0444);

    narrow(list->store, &attributes, sources->files, QFS_WITNESS_NONE);

    struct qfs_entry *entry = make_folder(list, name, attributes, label, sources->folder, inner);

    entry->kind = kind;
    if (kind == QFS_ENTRY_TAG)
        entry->stat.st_mode = folder_mode(attributes.stat.st_mode);
    return seal(list->store, entry, 0);
}
