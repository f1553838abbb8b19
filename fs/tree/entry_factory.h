/* Makes the entries of one directory, each with its inode number and the access that its files
 * allow. */
#pragma once

#include "fs/catalog/folder_scan.h"
#include "fs/tree/access.h"
#include "fs/tree/entry.h"
#include "fs/tree/store.h"

/* The entries that one look-up or listing has gathered so far. The first of each name stays. */
struct qfs_entry_list {
    struct qfs_store *store;
    struct qfs_entry *directory;
    const char *only; /* for a look-up, the one name that is wanted; else NULL */
    GPtrArray *entries;
    GHashTable *names;
    bool is_outdated; /* the store changed meanwhile, so another try may give a better list */
};

struct qfs_entry_list qfs_entry_list_make(struct qfs_store *store, struct qfs_entry *directory,
                                          const char *only);
void qfs_entry_list_clear(struct qfs_entry_list *list);
typedef struct qfs_entry_list qfs_entry_list;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(qfs_entry_list, qfs_entry_list_clear)

bool qfs_entry_list_wants(const struct qfs_entry_list *list, const char *name);

/* Takes over the entry, whose name must be wanted. */
void qfs_entry_list_add(struct qfs_entry_list *list, struct qfs_entry *entry);

/*
 * Fails with ESTALE unless a listing may have names that are for those whom `shown` admits. The
 * caller was admitted to the directory, and a more private folder may have taken its path since.
 */
bool qfs_entry_list_may_tell(const struct qfs_entry_list *list, const struct stat *shown,
                             GError **error);

/* The snapshot of the store's `folder` that the list's directory shows, checked in that way. */
struct qfs_snapshot *qfs_entry_list_snapshot(const struct qfs_entry_list *list, const char *folder,
                                             GError **error);

struct qfs_entry *qfs_entry_of_root(struct qfs_store *store, GError **error);

/*
 * What the store has under a name in `folder`. Links show as what they lead to. `*entry` is NULL
 * for loops, dangling links, FIFOs and devices; and in a listing for a name with a lasting fault.
 */
bool qfs_entry_of_stored(struct qfs_entry_list *list, const char *folder, const char *name,
                         struct qfs_entry **entry, GError **error);

/* The attributes of a model's views, which depend on every one of its files. */
struct qfs_attributes qfs_attributes_of_views(const struct qfs_store *store,
                                              const struct qfs_version *version);

/*
 * A view of the model with this label, called `name` here. Under every name it is one inode, with
 * one set of pages, whose path is that of X-bf16.safetensors or of the shard in X-bf16/.
 */
struct qfs_entry *qfs_entry_of_view(const struct qfs_entry_list *list, const char *name,
                                    const struct qfs_found_model *model, unsigned index,
                                    const struct qfs_attributes *attributes);

/* The error of a broken version. */
struct qfs_entry *qfs_entry_of_error(const struct qfs_entry_list *list, const char *name,
                                     struct qfs_version *version);

struct qfs_entry *qfs_entry_of_document(const struct qfs_entry_list *list, const char *name,
                                        struct qfs_version *version,
                                        struct qfs_document_set *documents, GBytes *text);

/* X-bf16/ itself, in a directory. */
struct qfs_entry *qfs_entry_of_model_folder(const struct qfs_entry_list *list, const char *name,
                                            const char *label, const struct qfs_version *version);

/*
 * The folder at `inner` in a model's. It mirrors the store's directory `like`, or if that is NULL,
 * nothing.
 */
struct qfs_entry *qfs_entry_of_subfolder(const struct qfs_entry_list *list,
                                         const struct qfs_found_model *model, const char *inner,
                                         const struct qfs_entry *like);

/* The twin of a directory of the store. */
struct qfs_entry *qfs_entry_of_twin(const struct qfs_entry_list *list, const char *name,
                                    const struct qfs_entry *stored);

/*
 * A name or a tag in Ollama's store, for those who may read each of the `sources`, which is a set
 * for its top. The first of them must be present.
 */
struct qfs_entry *qfs_entry_of_ollama(const struct qfs_entry_list *list, const char *name,
                                      enum qfs_entry_kind kind, const struct qfs_sources *sources,
                                      const char *label, const char *inner);

/* Whether those who may read an open file's entry may still read all that is behind it. */
bool qfs_entry_access_holds(const struct qfs_store *store, const struct qfs_entry *file);
