#include "fs/output/folder.h"

#include "fs/output/leftovers.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* A file with no name takes a descriptor. */
    UNNAMED_MAX = 256,
};

struct qfs_output_folder {
    char *path;           /* for messages */
    char *target;         /* what commit renames the hidden folder to */
    char *parent;         /* of both */
    struct stat existing; /* the empty directory that it replaces; else all zero */
    GPtrArray *folders;   /* the paths of the hidden folder, and then of its subfolders */
    guint folders_made;
    GPtrArray *unnamed; /* of struct qfs_output_file */
    GPtrArray *made;    /* every path that is to go unless it is committed, the oldest first */
};

static bool fail_writing(const struct qfs_output_folder *folder, GError **error)
{
    return qfs_fail_errno(error, "%s: cannot write it", folder->path);
}

static bool fail_not_empty(const char *path, GError **error)
{
    return qfs_fail_as(error, ENOTEMPTY, "%s: it is not empty; remove it, or name a new folder",
                       path);
}

/* Why no other directory can take the place of the existing one, or NULL. */
static const char *obstacle_to_replacing(const struct qfs_output_folder *folder)
{
    struct statx found;
    struct stat working;

    if (statx(AT_FDCWD, folder->target, 0, 0, &found) == 0 &&
        (found.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return "is a mount point";
    if (stat(".", &working) == 0 && qfs_identity_same(&working, &folder->existing))
        return "is the working directory";
    return eaccess(folder->parent, W_OK) != 0 ? "is in a folder that may not be written" : NULL;
}

static bool check_existing(const struct qfs_output_folder *folder, GError **error)
{
    if (!S_ISDIR(folder->existing.st_mode))
        return qfs_fail_as(error, ENOTDIR, "%s: it exists, and is not a folder", folder->path);

    g_autoptr(GDir) names = g_dir_open(folder->target, 0, NULL);
    const char *obstacle = obstacle_to_replacing(folder);

    if (names && g_dir_read_name(names))
        return fail_not_empty(folder->path, error);
    return !obstacle ||
           qfs_fail_as(error, EBUSY,
                       "%s: it %s, so it cannot be replaced in one step; name a new folder in it",
                       folder->path, obstacle);
}

struct qfs_output_folder *qfs_output_folder_open(const char *path, GError **error)
{
    g_autoptr(qfs_output_folder) folder = g_new0(struct qfs_output_folder, 1);
    size_t length = strlen(path);

    while (length > 1 && path[length - 1] == '/')
        length--;
    folder->path = g_strndup(path, length);
    folder->folders = g_ptr_array_new_with_free_func(g_free);
    folder->unnamed = g_ptr_array_new_with_free_func((GDestroyNotify)qfs_output_free);
    folder->made = g_ptr_array_new_with_free_func(g_free);

    /* A link is followed and never replaced, so one that leads nowhere is an error. */
    bool exists = lstat(folder->path, &folder->existing) == 0;

    if (exists || errno == ENOENT)
        folder->target = exists ? realpath(folder->path, NULL) : g_strdup(folder->path);
    if (!folder->target || (exists && stat(folder->target, &folder->existing) != 0))
        return qfs_null(fail_writing(folder, error));
    folder->parent = g_path_get_dirname(folder->target);
    if (exists ? !check_existing(folder, error)
               : eaccess(folder->parent, W_OK) != 0 && !fail_writing(folder, error))
        return NULL;
    g_ptr_array_add(folder->folders, qfs_leftovers_name(folder->parent));
    return g_steal_pointer(&folder);
}

void qfs_output_folder_add_subfolder(struct qfs_output_folder *folder, const char *name)
{
    g_ptr_array_add(folder->folders, qfs_path_join(folder->folders->pdata[0], name));
}

static void note_made(struct qfs_output_folder *folder, const char *path)
{
    qfs_leftovers_add(path);
    g_ptr_array_add(folder->made, g_strdup(path));
}

/* The hidden folder is as private as the one that it will replace. Only root can keep any owner. */
static bool make_folder(struct qfs_output_folder *folder, guint index)
{
    const char *path = folder->folders->pdata[index];
    const struct stat *like = &folder->existing;

    note_made(folder, path);
    if (mkdir(path, 0777) != 0)
        return false;
    return index > 0 || !like->st_mode ||
           ((chown(path, like->st_uid, like->st_gid) == 0 ||
             chown(path, (uid_t)-1, like->st_gid) == 0 || errno == EPERM || errno == EINVAL) &&
            (chmod(path, (like->st_mode & ALLPERMS) | S_IRWXU) == 0 || errno == EPERM));
}

/* Waiting for the disk comes first, so that the hidden folder is there for as short as can be. */
static bool gather(struct qfs_output_folder *folder, GError **error)
{
    for (guint i = 0; i < folder->unnamed->len; i++) {
        if (!qfs_output_flush(folder->unnamed->pdata[i], error))
            return false;
    }
    for (; folder->folders_made < folder->folders->len; folder->folders_made++) {
        if (!make_folder(folder, folder->folders_made))
            return fail_writing(folder, error);
    }
    for (guint i = 0; i < folder->unnamed->len; i++) {
        struct qfs_output_file *file = folder->unnamed->pdata[i];

        note_made(folder, file->target);
        if (!qfs_output_give_name(file, error))
            return false;
    }
    g_ptr_array_set_size(folder->unnamed, 0);
    return true;
}

struct qfs_output_file *qfs_output_folder_add_file(struct qfs_output_folder *folder,
                                                   const char *name, mode_t mode, GError **error)
{
    if (folder->unnamed->len == UNNAMED_MAX && !gather(folder, error))
        return NULL;

    g_autofree char *path = qfs_path_join(folder->path, name);
    g_autofree char *target = qfs_path_join(folder->folders->pdata[0], name);
    struct qfs_output_file *file = qfs_output_open_in(folder->parent, path, target, mode, error);

    if (file)
        g_ptr_array_add(folder->unnamed, file);
    return file;
}

bool qfs_output_folder_commit(struct qfs_output_folder *folder, GError **error)
{
    if (!gather(folder, error))
        return false;
    for (guint i = 0; i < folder->folders->len; i++) {
        if (!qfs_output_flush_names(folder->folders->pdata[i]))
            return fail_writing(folder, error);
    }
    /* The kernel refuses this if anything has been put there meanwhile. */
    if (rename(folder->folders->pdata[0], folder->target) != 0)
        return errno == ENOTEMPTY || errno == EEXIST
                   ? fail_not_empty(folder->path, error)
                   : qfs_fail_errno(error, "%s: cannot put it in place", folder->path);
    g_ptr_array_set_size(folder->made, 0);
    qfs_output_flush_names(folder->parent);
    return true;
}

void qfs_output_folder_free(struct qfs_output_folder *folder)
{
    g_ptr_array_unref(folder->unnamed);
    for (guint i = folder->made->len; i-- > 0;)
        (void)remove(folder->made->pdata[i]);
    g_ptr_array_unref(folder->made);
    g_ptr_array_unref(folder->folders);
    g_free(folder->parent);
    g_free(folder->target);
    g_free(folder->path);
    g_free(folder);
}
