/*
 * A FUSE filesystem that shows the folder named by the variable BACKING, as a remote store would:
 * with whatever caching and access its mount options give it.
 */
#define FUSE_USE_VERSION 31

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <stdlib.h>
#include <unistd.h>

static int backing;

static const char *relative(const char *path)
{
    return path[1] ? path + 1 : ".";
}

static void *start(struct fuse_conn_info *connection, struct fuse_config *config)
{
    config->use_ino = 1;
    return NULL;
}

static int get_attributes(const char *path, struct stat *stat, struct fuse_file_info *file)
{
    int result = file ? fstat((int)file->fh, stat) : fstatat(backing, relative(path), stat, 0);

    return result == 0 ? 0 : -errno;
}

static int open_file(const char *path, struct fuse_file_info *file)
{
    int fd = openat(backing, relative(path), O_RDONLY | O_CLOEXEC);

    file->fh = (uint64_t)fd;
    return fd < 0 ? -errno : 0;
}

static int read_file(const char *path, char *buffer, size_t size, off_t offset,
                     struct fuse_file_info *file)
{
    ssize_t got = pread((int)file->fh, buffer, size, offset);

    return got < 0 ? -errno : (int)got;
}

static int release_file(const char *path, struct fuse_file_info *file)
{
    return close((int)file->fh);
}

static int list(const char *path, void *buffer, fuse_fill_dir_t add, off_t offset,
                struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    DIR *folder = fdopendir(openat(backing, relative(path), O_RDONLY | O_CLOEXEC));

    if (!folder)
        return -ENOENT;
    for (const struct dirent *item; (item = readdir(folder));)
        add(buffer, item->d_name, &(struct stat){.st_ino = item->d_ino}, 0, 0);
    return closedir(folder);
}

int main(int argc, char **argv)
{
    const struct fuse_operations operations = {.init = start,
                                               .getattr = get_attributes,
                                               .open = open_file,
                                               .read = read_file,
                                               .release = release_file,
                                               .readdir = list};
    const char *folder = getenv("BACKING");

    backing = folder ? open(folder, O_RDONLY | O_CLOEXEC) : -1;
    return backing < 0 || fuse_main(argc, argv, &operations, NULL);
}
