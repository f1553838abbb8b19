#include "fs/fuse/caller.h"

#include <limits.h>

bool qfs_caller_may(fuse_req_t request, const struct stat *stat, mode_t permission)
{
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    bool owner_may = stat->st_mode >> 6 & permission;
    bool group_may = stat->st_mode >> 3 & permission;
    bool others_may = stat->st_mode & permission;

    if (caller->uid == 0 || caller->uid == stat->st_uid)
        return caller->uid == 0 || owner_may;
    if (caller->gid == stat->st_gid || group_may == others_may)
        return group_may;

    g_autofree gid_t *groups = g_new(gid_t, NGROUPS_MAX);
    int count = fuse_req_getgroups(request, NGROUPS_MAX, groups);

    for (int i = 0; i < count; i++) {
        if (groups[i] == stat->st_gid)
            return group_may;
    }
    return count >= 0 && others_may;
}

bool qfs_caller_may_know(fuse_req_t request, const struct qfs_entry *entry)
{
    return !entry->is_screened || fuse_req_ctx(request)->uid == getuid() ||
           qfs_caller_may(request, &entry->way, S_IXOTH);
}
