/*
 * A library to preload, which makes qfs fail as the environment says:
 *
 *   FAULT_DEADLY=TEXT FAULT_SIGNAL=N FAULT_FROM=OFFSET
 *       Reading from that offset on, of a file with TEXT in its path, raises the signal.
 *   FAULT_OLD_KERNEL=1
 *       The kernel does not know how to send requests again.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/fuse.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static long long setting(const char *name)
{
    const char *text = getenv(name);

    return text ? strtoll(text, NULL, 10) : 0;
}

static int is_deadly(int fd, off64_t offset)
{
    const char *text = getenv("FAULT_DEADLY");
    char link[64];
    char path[PATH_MAX] = "";

    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    return text && offset >= setting("FAULT_FROM") && readlink(link, path, sizeof path - 1) > 0 &&
           strstr(path, text);
}

ssize_t pread64(int fd, void *buf, size_t nbytes, off64_t offset)
{
    if (is_deadly(fd, offset))
        raise((int)setting("FAULT_SIGNAL"));
    return NEXT(pread64)(fd, buf, nbytes, offset);
}

ssize_t write(int fd, const void *buf, size_t n)
{
    const struct fuse_out_header resend = {sizeof resend, 7, 0};

    if (setting("FAULT_OLD_KERNEL") && n == sizeof resend && memcmp(buf, &resend, n) == 0) {
        errno = EINVAL;
        return -1;
    }
    return NEXT(write)(fd, buf, n);
}
