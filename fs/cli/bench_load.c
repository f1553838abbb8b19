#include "fs/cli/bench_load.h"

#include "codec/base/scope.h"
#include "codec/scheme/synthetic_model.h"
#include "fs/catalog/opened.h"
#include "fs/output/report.h"
#include "fs/tree/store.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

enum {
    ROUNDS = 3,
    SYNTHETIC_VALUES = 256 << 20,
    /* Of a larger view only this much is read, which also bounds the plain copy. */
    SIZE_MAX_TIMED = 1 << 30,
    BUFFER_SIZE = 16 << 20,
    PAGE = 4096,
};

struct bench {
    const struct qfs_engine_options *engine;
    char *folder; /* temporary; holds all of the rest */
    char *store, *mount_point, *view, *plain;
    size_t size;
    uint64_t *buffer;
};

/* Reads the first `size` bytes of a file. Sets errno on failure. */
typedef bool way_fn(const struct bench *bench, int fd);

static bool read_mapped(const struct bench *bench, int fd)
{
    uint64_t *words = mmap(NULL, bench->size, PROT_READ, MAP_PRIVATE, fd, 0);
    uint64_t sum = 0;

    if (words == MAP_FAILED)
        return false;
    for (size_t i = 0; i < bench->size / sizeof *words; i++)
        sum += words[i];
    *bench->buffer = sum;
    return munmap(words, bench->size) == 0;
}

static bool read_buffered(const struct bench *bench, int fd)
{
    for (size_t at = 0; at < bench->size; at += BUFFER_SIZE) {
        if (pread(fd, bench->buffer, BUFFER_SIZE, (off_t)at) < 0)
            return false;
    }
    return true;
}

static const struct way {
    const char *name;
    int flags;
    way_fn *read;
} ways[] = {
    {"mmap", 0, read_mapped}, {"read", 0, read_buffered}, {"O_DIRECT", O_DIRECT, read_buffered}};

/* Raises `*best` to the rate in bytes a second, if that is higher. */
static bool time_way(const struct bench *bench, const struct way *way, const char *path,
                     double *best, GError **error)
{
    gint64 start = g_get_monotonic_time();
    qfs_autoclose int fd = open(path, O_RDONLY | O_CLOEXEC | way->flags);

    if (fd < 0 || !way->read(bench, fd))
        return qfs_fail_errno(error, "%s: cannot read it with %s", path, way->name);

    double rate =
        (double)bench->size * G_USEC_PER_SEC / (double)(g_get_monotonic_time() - start + 1);

    *best = MAX(*best, rate);
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    return true;
}

/* The command says itself why it failed. */
static bool run_qfs(const char *const *words, GError **error)
{
    int status;

    return g_spawn_sync(NULL, (char **)words, NULL, G_SPAWN_FILE_AND_ARGV_ZERO, NULL, NULL, NULL,
                        NULL, &status, error) &&
           (status == 0 || qfs_fail(error, "cannot time a load, as `qfs %s` failed", words[2]));
}

static bool mount_store(const struct bench *bench, GError **error)
{
    g_autofree char *threads = g_strdup_printf("%u", bench->engine->threads);
    g_autofree char *device =
        qfs_engine_device_name(bench->engine->device, bench->engine->cuda_index);

    return run_qfs((const char *const[]){"/proc/self/exe", "qfs", "mount", "--threads", threads,
                                         "--device", device, bench->store, bench->mount_point,
                                         NULL},
                   error);
}

static bool unmount_store(const struct bench *bench, GError **error)
{
    return run_qfs((const char *const[]){"/proc/self/exe", "qfs", "unmount", "--lazy",
                                         bench->mount_point, NULL},
                   error);
}

static bool make_plain(const struct bench *bench, GError **error)
{
    qfs_autoclose int from = open(bench->view, O_RDONLY | O_CLOEXEC);
    qfs_autoclose int to = open(bench->plain, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    ssize_t sent = 1;

    for (size_t done = 0; done < bench->size && sent > 0; done += (size_t)sent)
        sent = sendfile(to, from, NULL, bench->size - done);
    if (sent <= 0 || fdatasync(to) != 0)
        return qfs_fail_errno(error, "%s: cannot write a plain copy", bench->plain);
    posix_fadvise(to, 0, 0, POSIX_FADV_DONTNEED);
    return true;
}

static bool check_not_interrupted(GError **error)
{
    sigset_t pending;

    sigpending(&pending);
    return sigisemptyset(&pending) || qfs_fail_as(error, EINTR, "interrupted");
}

/* Each round has a new mount, so that nothing is left in either cache. */
static bool time_round(const struct bench *bench, const struct way *way, double *view_rate,
                       double *plain_rate, GError **error)
{
    if (!check_not_interrupted(error) || !mount_store(bench, error))
        return false;

    bool ok = time_way(bench, way, bench->view, view_rate, error) &&
              (g_file_test(bench->plain, G_FILE_TEST_EXISTS) || make_plain(bench, error));

    return unmount_store(bench, ok ? error : NULL) && ok &&
           time_way(bench, way, bench->plain, plain_rate, error);
}

static bool time_ways(const struct bench *bench, cJSON *rows, GError **error)
{
    for (const struct way *way = ways; way < ways + G_N_ELEMENTS(ways); way++) {
        double view_rate = 0;
        double plain_rate = 0;

        for (int round = 0; round < ROUNDS; round++) {
            if (!time_round(bench, way, &view_rate, &plain_rate, error))
                return false;
        }

        cJSON *row = qfs_report_row(rows);

        qfs_json_add_text(row, "load", way->name);
        qfs_json_add_count(row, "view_bytes_per_second", (uint64_t)view_rate);
        qfs_json_add_count(row, "plain_bytes_per_second", (uint64_t)plain_rate);
    }
    return true;
}

/* Finds the name that a mount of the model's folder gives to its view. */
static bool find_view(struct bench *bench, const char *model, GError **error)
{
    g_autoptr(qfs_opened) opened = qfs_opened_new(model, (struct qfs_model_options){0}, error);
    g_autoptr(qfs_store) store =
        opened ? qfs_store_open(opened->sources->folder, (struct qfs_store_options){0}, error)
               : NULL;
    g_autoptr(GArray) found = store ? qfs_opened_scan(opened, store->catalog, error) : NULL;

    if (!found)
        return false;
    bench->store = g_strdup(opened->sources->folder);
    bench->view =
        g_strconcat(bench->mount_point, "/", g_array_index(found, struct qfs_found_model, 0).label,
                    store->suffixes.view, NULL);
    bench->size = MIN(opened->keyed->view->size, SIZE_MAX_TIMED);
    return true;
}

static bool time_in_folder(struct bench *bench, const char *model, cJSON *rows, GError **error)
{
    g_autofree char *synthetic = g_build_filename(bench->folder, "synthetic.safetensors", NULL);
    g_autofree char *mount_point = bench->mount_point =
        g_build_filename(bench->folder, "mount", NULL);
    g_autofree char *plain = bench->plain = g_build_filename(bench->folder, "plain", NULL);
    bool ok = (mkdir(mount_point, 0700) == 0 || qfs_fail_errno(error, "%s", mount_point)) &&
              (model || qfs_synthetic_model_write(synthetic, SYNTHETIC_VALUES, error)) &&
              find_view(bench, model ? model : synthetic, error) && time_ways(bench, rows, error);

    g_remove(synthetic);
    g_remove(plain);
    g_remove(mount_point);
    g_free(bench->store);
    g_free(bench->view);
    return ok;
}

bool qfs_bench_load(const char *model, const struct qfs_engine_options *engine, cJSON *rows,
                    GError **error)
{
    /* /tmp is often in memory, where no file is ever cold. */
    g_autofree char *folder = g_build_filename(g_getenv("TMPDIR") ? g_get_tmp_dir() : "/var/tmp",
                                               "qfs-bench-XXXXXX", NULL);
    sigset_t interrupts;
    sigset_t before;

    if (!g_mkdtemp(folder))
        return qfs_fail_errno(error, "%s: cannot make it; set TMPDIR to a folder on a disk",
                              folder);
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    sigaddset(&interrupts, SIGTERM);
    sigprocmask(SIG_BLOCK, &interrupts, &before);

    struct bench bench = {engine, folder, .buffer = g_aligned_alloc0(1, BUFFER_SIZE, PAGE)};
    bool ok = time_in_folder(&bench, model, rows, error);

    g_aligned_free(bench.buffer);
    g_remove(folder);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return ok;
}
