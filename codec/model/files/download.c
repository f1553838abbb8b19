#include "codec/model/files/download.h"

#include "codec/base/scope.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/vfs.h>

#define ARIA2_SUFFIX ".aria2"

enum {
    /* How far above a model the folder of its torrent may be. */
    LEVELS_MAX = 4,
    /* Where nothing tells whether a file is open for writing, it is taken to be for so long. */
    QUIET_SECONDS = 5,
    SAMPLES = 64,
    SAMPLE_BYTES = 4096,
};

/* axel and lftp keep their progress beside a download, under its name and one of these. */
static const char *const progress_suffixes[] = {".st", ".lftp-pget-status", NULL};

/* The errors of this and of check_filled() pass with no change to the files, so they are EBUSY. */
static bool check_absent(const struct qfs_sources *sources, const char *path, const char *marker,
                         GError **error)
{
    g_autofree char *place = qfs_path_join(sources->folder, marker);
    g_autofree char *name = g_path_get_basename(marker);

    /* A shared mount finds what lies above its store, and then refuses it. */
    if (qfs_sources_may_exist(sources->listed, marker) &&
        (qfs_root_stat(sources->root, place, &(struct stat){0}) || errno == EXDEV))
        return qfs_fail_as(error, EBUSY, "%s: it is still being downloaded, as %s is beside %s",
                           path, name, strchr(marker, '/') ? "that folder" : "it");
    return true;
}

/* aria2 keeps the control file of a torrent of several files beside their top folder. */
static bool check_folders_above(const struct qfs_sources *sources, const char *path, GError **error)
{
    qfs_autoclose int fd = qfs_root_find(sources->root, sources->folder, &(struct stat){0}, NULL);
    g_autofree char *handle = qfs_root_handle(fd);
    g_autofree char *real = g_file_read_link(handle, NULL);
    g_autoptr(GString) way_up = g_string_new(NULL);
    char *slash;

    for (int level = 0; real && level < LEVELS_MAX && (slash = strrchr(real, '/')); level++) {
        g_autofree char *marker =
            g_strconcat(g_string_append(way_up, "../")->str, slash + 1, ARIA2_SUFFIX, NULL);

        if (!check_absent(sources, path, marker, error))
            return false;
        *slash = '\0';
    }
    return true;
}

static bool check_markers(struct qfs_sources *sources, const char *name, const char *path,
                          GError **error)
{
    g_autofree char *control = g_strconcat(name, ARIA2_SUFFIX, NULL);

    if (qfs_sources_find(sources, control))
        return qfs_fail(error, "%s: it is still being downloaded, as %s is beside it", path,
                        control);
    for (const char *const *suffix = progress_suffixes; *suffix; suffix++) {
        g_autofree char *marker = g_strconcat(name, *suffix, NULL);

        if (!check_absent(sources, path, marker, error))
            return false;
    }
    return true;
}

enum writer {
    WRITER_NONE,
    WRITER_KNOWN,
    WRITER_POSSIBLE,
};

/* These clients refuse a lease unless their server has granted one, whoever is writing. */
static bool leases_need_server(int fd)
{
    const uint32_t cifs = 0xFF534D42;
    const uint32_t smb2 = 0xFE534D42;
    struct statfs facts;

    return fstatfs(fd, &facts) != 0 || facts.f_type == NFS_SUPER_MAGIC ||
           (uint32_t)facts.f_type == cifs || (uint32_t)facts.f_type == smb2;
}

/* The kernel refuses a read lease on a file that is open for writing. Only its owner may ask. */
static enum writer find_writer(const struct qfs_source *source)
{
    /* A writer that comes during the lease sends this signal, which by default is ignored. */
    fcntl(source->fd, F_SETSIG, SIGURG);
    if (fcntl(source->fd, F_SETLEASE, F_RDLCK) == 0) {
        fcntl(source->fd, F_SETLEASE, F_UNLCK);
        return WRITER_NONE;
    }
    if (errno == EAGAIN && !leases_need_server(source->fd))
        return WRITER_KNOWN;
    return llabs(time(NULL) - source->stat.st_mtime) < QUIET_SECONDS ? WRITER_POSSIBLE
                                                                     : WRITER_NONE;
}

static bool has_hole(const struct qfs_source *source)
{
    off_t hole = lseek(source->fd, 0, SEEK_HOLE);

    return hole >= 0 && hole < source->stat.st_size;
}

/* Space that was filled with zeros in advance, or that has been read since, is no hole. */
static bool has_blank_sample(const struct qfs_source *source)
{
    static const char zeros[SAMPLE_BYTES];
    char sample[SAMPLE_BYTES];
    uint64_t pages = (uint64_t)source->stat.st_size / SAMPLE_BYTES;

    for (uint64_t i = 1; pages > 0 && i <= SAMPLES; i++) {
        if (qfs_source_read(source, sample, sizeof sample, (pages - 1) * i / SAMPLES * SAMPLE_BYTES,
                            NULL) &&
            memcmp(sample, zeros, sizeof sample) == 0)
            return true;
    }
    return false;
}

static bool check_filled(const struct qfs_source *source, GError **error)
{
    enum writer writer = find_writer(source);
    /* Before version 4.2, NFS does not tell of holes. */
    bool takes_samples =
        writer == WRITER_KNOWN || (writer == WRITER_POSSIBLE && leases_need_server(source->fd));

    if (writer == WRITER_NONE || !(has_hole(source) || (takes_samples && has_blank_sample(source))))
        return true;
    return qfs_fail_as(error, EBUSY,
                       "%s: it has holes and is still being written; wait for the download to end",
                       source->path);
}

bool qfs_download_check(struct qfs_sources *sources, const GPtrArray *names, GError **error)
{
    const struct qfs_source *first = qfs_sources_first_present(sources);

    /* Files that have passed once, and are held for their readers, are as good as they were. */
    if (sources->is_held)
        return true;
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *path = qfs_path_join(sources->folder, names->pdata[i]);
        const struct qfs_source *source = qfs_sources_open(sources, names->pdata[i], error);

        if (!source || !check_markers(sources, names->pdata[i], path, error) ||
            !check_filled(source, error))
            return false;
    }
    return !first || check_folders_above(sources, first->path, error);
}
