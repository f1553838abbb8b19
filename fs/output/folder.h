/*
 * A folder that a command writes: it appears whole or not at all, however the command ends. Its
 * files have no names while they are written. They are then gathered in a hidden folder beside the
 * output, which is renamed.
 */
#pragma once

#include "fs/output/file.h"

struct qfs_output_folder;

/* Fails unless `path` is new, or an empty directory that another can take the place of. */
struct qfs_output_folder *qfs_output_folder_open(const char *path, GError **error);

/* Each `name` is a path from the top, and a subfolder must be added before what is in it. */
void qfs_output_folder_add_subfolder(struct qfs_output_folder *folder, const char *name);

/* The file stays the folder's, and must be written in full before the next call. */
struct qfs_output_file *qfs_output_folder_add_file(struct qfs_output_folder *folder,
                                                   const char *name, mode_t mode, GError **error);

/* Puts all of it on the disk, and then gives it its name. */
bool qfs_output_folder_commit(struct qfs_output_folder *folder, GError **error);

/* Discards the folder unless it was committed. */
void qfs_output_folder_free(struct qfs_output_folder *folder);

typedef struct qfs_output_folder qfs_output_folder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_output_folder, qfs_output_folder_free)
