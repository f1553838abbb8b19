/*
 * A FUSE filesystem that shows the folder named by the variable BACKING, and hangs on demand. The
 * file named by CONTROL holds a struct control, which may be changed at any time.
 */
#define FUSE_USE_VERSION 31

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum call {
    READ = 1,
    OPEN = 2,
    STAT = 4,
    LIST = 8,
    CLOSE = 16,
};

static int backing;

static struct control {
    _Atomic int calls;   /* those that hang */
    _Atomic int from;    /* reads that end before this offset do not */
    _Atomic int all;     /* otherwise only those in the folder "hang" do */
    _Atomic int hanging; /* now */
} * control;

static const char *reach(enum call call, const char *path)
{
    if ((control->calls & call) &&
        (control->all || strstr(path, call == LIST ? "hang" : "hang/"))) {
        control->hanging++;
        while (control->calls & call)
            usleep(50 * 1000);
        control->hanging--;
    }
    return path[1] ? path + 1 : ".";
}

/* With the usual limit, the kernel would spread one file's hang over this whole store. */
static void *start(struct fuse_conn_info *connection, struct fuse_config *config)
{
    connection->max_background = connection->congestion_threshold = 1000;
    config->use_ino = 1;
    config->entry_timeout = config->attr_timeout = 0;
    return NULL;
}

static int get_attributes(const char *path, struct stat *stat, struct fuse_file_info *file)
{
    return fstatat(backing, reach(STAT, path), stat, 0) == 0 ? 0 : -errno;
}

static int get_totals(const char *path, struct statvfs *totals)
{
    reach(STAT, path);
    return fstatvfs(backing, totals);
}

static int open_file(const char *path, struct fuse_file_info *file)
{
    int fd = openat(backing, reach(OPEN, path), O_RDONLY | O_CLOEXEC);

    file->fh = (uint64_t)fd;
    return fd < 0 ? -errno : 0;
}

static int read_file(const char *path, char *buffer, size_t size, off_t offset,
                     struct fuse_file_info *file)
{
    if (offset + (off_t)size > control->from)
        reach(READ, path);
    return (int)pread((int)file->fh, buffer, size, offset);
}

static int flush_file(const char *path, struct fuse_file_info *file)
{
    reach(CLOSE, path);
    return 0;
}

static int release_file(const char *path, struct fuse_file_info *file)
{
    return close((int)file->fh);
}

static int list(const char *path, void *buffer, fuse_fill_dir_t add, off_t offset,
                struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    DIR *folder = fdopendir(openat(backing, reach(LIST, path), O_RDONLY | O_CLOEXEC));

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
                                               .statfs = get_totals,
                                               .open = open_file,
                                               .read = read_file,
                                               .flush = flush_file,
                                               .release = release_file,
                                               .readdir = list};
    const char *folder = getenv("BACKING");
    const char *shared = getenv("CONTROL");

    control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED,
                   shared ? open(shared, O_RDWR | O_CLOEXEC) : -1, 0);
    backing = folder ? open(folder, O_RDONLY | O_CLOEXEC) : -1;
    return backing < 0 || control == MAP_FAILED || fuse_main(argc, argv, &operations, NULL);
}
