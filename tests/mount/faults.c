/*
 * A library to preload, which makes qfs fail as the environment says:
 *
 *   FAULT_DEADLY=TEXT FAULT_SIGNAL=N FAULT_FROM=OFFSET
 *       Reading from that offset on, of a file with TEXT in its path, raises the signal.
 *   FAULT_DEADLY=TEXT FAULT_GATE=FILE FAULT_FROM=OFFSET
 *       Such a read waits for as long as that file exists.
 *   FAULT_REPLY=SIZE FAULT_SIGNAL=N FAULT_AFTER=0|1
 *       A reply with that many bytes raises the signal, just before or just after it is sent.
 *   FAULT_OLD_KERNEL=1
 *       The kernel does not know how to send requests again.
 *   FAULT_NO_TMPFILE=1
 *       The filesystem cannot make a file with no name, as NFS cannot.
 *   FAULT_RAM=BYTES
 *       The machine has so much memory, and no swap.
 *   FAULT_PLAN=FILE
 *       Calls fail as the struct plan in that file says, which may be changed at any time.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fuse.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <sys/uio.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

/* As NEXT(), for functions that are called too often to be looked up each time. */
#define NEXT_ONCE(name)                      \
    ({                                       \
        static void *_Atomic known;          \
        if (!known)                          \
            known = dlsym(RTLD_NEXT, #name); \
        (__typeof__(&(name)))known;          \
    })

enum call {
    CALL_NONE,
    CALL_READ,
    CALL_OPEN,
    CALL_ALLOCATE,
    CALL_FORK,
    /* These do not fail, but stop the process. */
    CALL_ENTRY,   /* just before the reply to a look-up that has found something */
    CALL_GRANT,   /* just before the reply that grants an open */
    CALL_BACKING, /* just after a file is registered for passthrough, or before that is undone */
};

/* Counting from 0, the calls of one kind from `first` to before `end` fail. */
static struct plan {
    _Atomic int call;
    int code; /* an errno; or for a read 0, which makes it short */
    int first, end;
    int spares_main_threads; /* which are the supervisor, and a worker that is starting */
    _Atomic int seen;
} * plan;

typedef int main_fn(int argc, char **argv, char **environment);

static main_fn *program_main;

static int map_plan_and_run(int argc, char **argv, char **environment)
{
    const char *path = getenv("FAULT_PLAN");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;

    if (fd >= 0) {
        plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        close(fd);
    }
    return program_main(argc, argv, environment);
}

/* The plan starts with main(): the CUDA runtime's constructors do not check their allocations. */
int start_main(main_fn *run, int argc, char **argv, void *init, void *fini, void *loader_fini,
               void *stack_end) __asm__("__libc_start_main");

int start_main(main_fn *run, int argc, char **argv, void *init, void *fini, void *loader_fini,
               void *stack_end)
{
    __typeof__(&start_main) next = (__typeof__(&start_main))dlsym(RTLD_NEXT, "__libc_start_main");

    program_main = run;
    return next(map_plan_and_run, argc, argv, init, fini, loader_fini, stack_end);
}

static bool fails(enum call call)
{
    if (!plan || plan->call != (int)call || (plan->spares_main_threads && gettid() == getpid()))
        return false;

    int number = plan->seen++;

    if (number < plan->first || number >= plan->end)
        return false;
    errno = plan->code;
    return true;
}

static long long setting(const char *name)
{
    const char *text = getenv(name);

    return text ? strtoll(text, NULL, 10) : 0;
}

static int is_deadly(int fd, off64_t offset)
{
    const char *text = getenv("FAULT_DEADLY");
    char link[64];
    char target[PATH_MAX] = "";

    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    return text && offset >= setting("FAULT_FROM") &&
           readlink(link, target, sizeof target - 1) > 0 && strstr(target, text);
}

ssize_t pread64(int fd, void *buf, size_t nbytes, off64_t offset)
{
    const char *gate = getenv("FAULT_GATE");

    while (gate && is_deadly(fd, offset) && access(gate, F_OK) == 0)
        usleep(1000);
    if (!gate && is_deadly(fd, offset))
        raise((int)setting("FAULT_SIGNAL"));
    if (!fails(CALL_READ))
        return NEXT(pread64)(fd, buf, nbytes, offset);
    /* A read that fails may have written to the buffer. */
    memset(buf, 0xA5, nbytes);
    return errno ? -1 : NEXT(pread64)(fd, buf, (nbytes + 2) / 3, offset);
}

static int open_unless_failing(int folder, const char *file, int flags, va_list rest)
{
    int mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;

    if ((flags & O_TMPFILE) == O_TMPFILE && setting("FAULT_NO_TMPFILE")) {
        errno = EOPNOTSUPP;
        return -1;
    }
    if (fails(CALL_OPEN))
        return -1;
    /* ThreadSanitizer sees the order of requests only if it sees open64() give out /dev/fuse. */
    return folder == AT_FDCWD ? NEXT(open64)(file, flags, mode)
                              : NEXT(openat64)(folder, file, flags, mode);
}

int open64(const char *file, int oflag, ...)
{
    va_list rest;

    va_start(rest, oflag);
    int fd = open_unless_failing(AT_FDCWD, file, oflag, rest);
    va_end(rest);
    return fd;
}

int openat64(int fd, const char *file, int oflag, ...)
{
    va_list rest;

    va_start(rest, oflag);
    int opened = open_unless_failing(fd, file, oflag, rest);
    va_end(rest);
    return opened;
}

int sysinfo(struct sysinfo *info)
{
    int result = NEXT(sysinfo)(info);

    if (setting("FAULT_RAM")) {
        info->totalram = (unsigned long)setting("FAULT_RAM") / info->mem_unit;
        info->totalswap = 0;
    }
    return result;
}

/* A sanitizer brings an allocator of its own. */
#ifndef SANITIZED
void *malloc(size_t size)
{
    return fails(CALL_ALLOCATE) ? NULL : NEXT_ONCE(malloc)(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return fails(CALL_ALLOCATE) ? NULL : NEXT_ONCE(calloc)(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return fails(CALL_ALLOCATE) ? NULL : NEXT_ONCE(realloc)(ptr, size);
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    return fails(CALL_ALLOCATE) ? ENOMEM : NEXT_ONCE(posix_memalign)(memptr, alignment, size);
}
#endif

ssize_t write(int fd, const void *buf, size_t n)
{
    const struct fuse_out_header resend = {sizeof resend, 7, 0};

    if (setting("FAULT_OLD_KERNEL") && n == sizeof resend && memcmp(buf, &resend, n) == 0) {
        errno = EINVAL;
        return -1;
    }
    return NEXT(write)(fd, buf, n);
}

pid_t fork(void)
{
    return fails(CALL_FORK) ? -1 : NEXT(fork)();
}

ssize_t writev(int fd, const struct iovec *iovec, int count)
{
    size_t size = count == 2 ? iovec[1].iov_len : 0;

    if ((size == sizeof(struct fuse_entry_out) && fails(CALL_ENTRY)) ||
        (size == sizeof(struct fuse_open_out) && fails(CALL_GRANT)))
        raise(SIGSTOP);
    if (size == 0 || size != (size_t)setting("FAULT_REPLY"))
        return NEXT_ONCE(writev)(fd, iovec, count);
    if (setting("FAULT_AFTER"))
        NEXT_ONCE(writev)(fd, iovec, count);
    return raise((int)setting("FAULT_SIGNAL"));
}

int ioctl(int fd, unsigned long request, ...)
{
    bool is_for_fuse = _IOC_TYPE(request) == 229;
    va_list rest;

    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (is_for_fuse && _IOC_NR(request) == 2 && fails(CALL_BACKING))
        raise(SIGSTOP);

    int result = NEXT(ioctl)(fd, request, argument);

    if (is_for_fuse && _IOC_NR(request) == 1 && fails(CALL_BACKING))
        raise(SIGSTOP);
    return result;
}
