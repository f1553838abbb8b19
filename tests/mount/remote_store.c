/*
 * A FUSE filesystem that shows the folder named by the variable BACKING, as a remote store would:
 * with whatever caching and access its mount options give it. The file named by CONTROL holds a
 * struct control, which may be changed at any time. With PASSING_INODES it has libfuse's inode
 * numbers, and with WHOLE_SECONDS one coarse time for each file, as an object store has.
 */
#define FUSE_USE_VERSION 31

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static int backing;

static struct control {
    _Atomic int delay_us; /* of each call */
    _Atomic int calls, in_flight, most_in_flight;
    _Atomic int stats, reads, kibibytes;
    _Atomic int seeks; /* reads that do not begin where their descriptor's last one ended */
    _Atomic int open, most_open;
    _Atomic int failing_reads; /* so many of the next fail */
} * control;

static _Atomic off_t positions[1 << 16]; /* by descriptor */

static void make_round_trip(void)
{
    int in_flight = ++control->in_flight;

    control->calls++;
    if (in_flight > control->most_in_flight)
        control->most_in_flight = in_flight;
    usleep((useconds_t)control->delay_us);
    control->in_flight--;
}

static const char *relative(const char *path)
{
    return path[1] ? path + 1 : ".";
}

static void *start(struct fuse_conn_info *connection, struct fuse_config *config)
{
    config->use_ino = !getenv("PASSING_INODES");
    return NULL;
}

static int get_attributes(const char *path, struct stat *stat, struct fuse_file_info *file)
{
    make_round_trip();
    control->stats++;

    int result = file ? fstat((int)file->fh, stat) : fstatat(backing, relative(path), stat, 0);

    if (getenv("WHOLE_SECONDS"))
        stat->st_ctim = stat->st_mtim = (struct timespec){stat->st_mtime};
    return result == 0 ? 0 : -errno;
}

static int open_file(const char *path, struct fuse_file_info *file)
{
    make_round_trip();

    int fd = openat(backing, relative(path), O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return -errno;
    file->fh = (uint64_t)fd;
    positions[(uint16_t)fd] = 0;
    if (++control->open > control->most_open)
        control->most_open = control->open;
    return 0;
}

static int read_file(const char *path, char *buffer, size_t size, off_t offset,
                     struct fuse_file_info *file)
{
    control->reads++;
    control->kibibytes += (int)(size >> 10);
    control->seeks +=
        atomic_exchange(&positions[(uint16_t)file->fh], offset + (off_t)size) != offset;
    make_round_trip();
    if (control->failing_reads > 0 && control->failing_reads-- > 0)
        return -EIO;

    ssize_t got = pread((int)file->fh, buffer, size, offset);

    return got < 0 ? -errno : (int)got;
}

static int release_file(const char *path, struct fuse_file_info *file)
{
    control->open--;
    return close((int)file->fh);
}

static int list(const char *path, void *buffer, fuse_fill_dir_t add, off_t offset,
                struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    make_round_trip();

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
    const char *shared = getenv("CONTROL");

    control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED,
                   shared ? open(shared, O_RDWR | O_CLOEXEC) : -1, 0);
    backing = folder ? open(folder, O_RDONLY | O_CLOEXEC) : -1;
    return backing < 0 || control == MAP_FAILED || fuse_main(argc, argv, &operations, NULL);
}
