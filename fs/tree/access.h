/*
 * Owners and modes for a mount that other users may enter, where the kernel checks them. Nobody
 * must read through the mount what they could not read in the store.
 */
#pragma once

#include "codec/base/source.h"

static inline bool qfs_access_same(const struct stat *a, const struct stat *b)
{
    return a->st_mode == b->st_mode && a->st_uid == b->st_uid && a->st_gid == b->st_gid;
}

/* A number that is made from a path stays when another folder takes that path. */
static inline bool qfs_access_same_folder(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && qfs_access_same(a, b);
}

/*
 * What speaks for a file that has been replaced since it was examined. Only an open has a witness,
 * and only then is a remote store made to ask its server.
 */
enum qfs_access_witness {
    QFS_WITNESS_NONE,
    QFS_WITNESS_DESCRIPTOR, /* the source's, which is open, if its inode has no name left */
    QFS_WITNESS_SUCCESSOR,  /* whatever has its name now */
};

/* Owner, mode and times that are to be shared by entries which come from the same files. */
struct qfs_attributes {
    struct stat stat;
    struct stat way;  /* a folder for those who may reach all the files; all zero for everybody */
    bool is_outdated; /* nothing speaks for one of them, so only the mounting user has access */
};

/*
 * Narrows `shown` to those who may also reach and read each of `count` sources, but for the absent.
 * Where one owner and mode cannot say just that, they say less.
 */
void qfs_access_narrow(struct qfs_attributes *shown, const struct qfs_root *root,
                       const struct qfs_source *const *sources, size_t count,
                       enum qfs_access_witness witness);

/* Whether all who may pass through `folder` may surely go that `way` too. */
bool qfs_access_leads_on(const struct stat *folder, const struct stat *way);
