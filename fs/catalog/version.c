#include "fs/catalog/version.h"

#include "codec/base/scope.h"
#include "codec/base/text.h"
#include "codec/model/files/blob.h"
#include "codec/model/files/parts.h"
#include "fs/supervisor/quarantine.h"

#include <stdatomic.h>
#include <string.h>
#include <xxhash.h>

/* GVariant's spelling of: id, digest of the views or 0 for a plain file, folder, file. */
#define RECORD_TYPE "(ttayay)"
#define RECORD_FORMAT "(tt^ay^ay)"

enum {
    KEY_PARTS_MAX = 8,
    SMALL_DOCUMENTS_BYTES = 16 << 10,
    RETRY_US = G_USEC_PER_SEC / 2,
    /* Together, about five seconds. */
    HELD_TRIES = 10,
    HELD_PAUSE_STEP_US = 100 * 1000,
};

/* A worker's versions follow those that it inherits. */
static _Atomic uint64_t last_id;

struct qfs_version *qfs_version_new(const struct qfs_root *root, const char *folder,
                                    const char *file, struct qfs_model_options options)
{
    struct qfs_version *version = qfs_version_ref(g_new0(struct qfs_version, 1));

    version->id = ++last_id;
    version->sources = qfs_sources_new(root, folder);
    version->file = g_strdup(file);
    version->options = options;
    pthread_mutex_init(&version->lock, NULL);
    return version;
}

static uint64_t digest_of(const struct stat *stat, uint64_t seed)
{
    struct qfs_identity identity = qfs_identity_of(stat);

    return XXH3_64bits_withSeed(&identity, sizeof identity, seed);
}

static bool is_part(const struct qfs_source *source)
{
    struct qfs_model_name name;

    return source->stat.st_mode && qfs_model_name_parse(source->name, &name) && !name.is_index;
}

/* Ends an examination, after which the set of sources is complete. */
static void settle(struct qfs_version *version, enum qfs_version_kind kind)
{
    const GPtrArray *files = version->sources->files;
    unsigned parts = 0;

    for (guint i = 0; i < files->len; i++)
        parts += is_part(files->pdata[i]);
    version->key_files = g_ptr_array_new();
    for (guint i = 0, taken = 0; i < files->len; i++) {
        struct qfs_source *source = files->pdata[i];

        version->files_digest = digest_of(&source->stat, version->files_digest);
        if (parts <= KEY_PARTS_MAX || !is_part(source) || taken++ == 0)
            g_ptr_array_add(version->key_files, source);
    }
    version->kind = kind;
}

struct qfs_version *qfs_version_new_plain(const struct qfs_root *root, const char *folder,
                                          const char *file, const struct stat *stat)
{
    struct qfs_version *version =
        qfs_version_new(root, folder, file, (struct qfs_model_options){0});

    qfs_sources_add(version->sources, file, stat, -1);
    settle(version, QFS_VERSION_PLAIN);
    return version;
}

struct qfs_version *qfs_version_ref(struct qfs_version *version)
{
    version->references++;
    return version;
}

void qfs_version_unref(struct qfs_version *version)
{
    if (--version->references > 0)
        return;
    g_clear_pointer(&version->documents, qfs_document_set_unref);
    g_clear_pointer(&version->parsed, qfs_parsed_model_free);
    g_clear_pointer(&version->key_files, g_ptr_array_unref);
    g_clear_pointer(&version->tried, qfs_sources_free);
    g_clear_pointer(&version->given, qfs_projectors_free);
    qfs_sources_free(version->sources);
    qfs_summary_clear(&version->summary);
    pthread_mutex_destroy(&version->lock);
    g_free(version->file);
    g_free(version->problem);
    g_free(version);
}

GBytes *qfs_version_record(const struct qfs_version *version)
{
    g_autoptr(GVariant) record =
        g_variant_ref_sink(g_variant_new(RECORD_FORMAT, version->id, version->summary.digest,
                                         version->sources->folder, version->file));

    return g_variant_get_data_as_bytes(record);
}

struct qfs_version *qfs_version_from_record(GBytes *record, const struct qfs_root *root,
                                            struct qfs_model_options options)
{
    g_autoptr(GVariant) fields =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(RECORD_TYPE), record, FALSE));
    g_autofree char *folder = NULL;
    g_autofree char *file = NULL;
    uint64_t id;
    uint64_t digest;

    g_variant_get(fields, RECORD_FORMAT, &id, &digest, &folder, &file);

    struct qfs_version *version = qfs_version_new(root, folder, file, options);

    last_id = MAX(last_id, id);
    version->id = id;
    version->summary.digest = digest;
    version->sources->is_held = true;
    return version;
}

/* What was read counts only if nothing was being written meanwhile, and if it agrees with before.
 */
static bool parse(struct qfs_version *version, struct qfs_projector_search *search, GError **error)
{
    struct qfs_sources *sources = version->sources;
    g_autoptr(qfs_parsed_model) parsed = NULL;
    uint64_t expected = version->summary.digest;
    struct qfs_model_options options = version->options;

    options.search = search;
    qfs_sources_find(sources, version->file);
    if (!qfs_quarantine_begin_parse(sources->files->pdata[0], error))
        return false;

    bool ok = qfs_parsed_model_load(sources, version->file, options, &parsed, error) &&
              qfs_sources_verify(sources, error);

    qfs_quarantine_end_parse();
    if (ok && expected && (!parsed || qfs_parsed_model_digest(parsed) != expected))
        return qfs_source_fail_rewritten(sources->files->pdata[0], error);
    version->parsed = ok ? g_steal_pointer(&parsed) : NULL;
    return ok;
}

static bool is_lasting(const GError *error)
{
    return error->code == QFS_EINVALID || error->code == EACCES || error->code == QFS_ELEFT_OVER;
}

/* Files that a dead worker held cannot be opened afresh, so a failure is worth waiting out. */
static bool parse_patiently(struct qfs_version *version, struct qfs_projector_search *search,
                            GError **error)
{
    for (gulong tries = 1; !parse(version, search, error); tries++) {
        if (!version->sources->is_held || tries == HELD_TRIES || is_lasting(*error) ||
            !qfs_sources_verify(version->sources, NULL))
            return false;
        g_clear_error(error);
        g_usleep(tries * HELD_PAUSE_STEP_US);
    }
    return true;
}

static bool needs_parse(struct qfs_version *version)
{
    if (version->sources->is_held)
        return version->summary.digest != 0;
    qfs_sources_find(version->sources, version->file);
    return qfs_blob_or_model_name_parse(version->file, &(struct qfs_model_name){0});
}

static const struct qfs_projectors *projectors_of(const struct qfs_version *version,
                                                  const struct qfs_snapshot *snapshot)
{
    return version->given ? version->given : snapshot->projectors;
}

/* The first parse, which settles what projector the model has. */
static void read_model(struct qfs_version *version, const struct qfs_snapshot *snapshot,
                       GError **error)
{
    const struct qfs_sources *sources = version->sources;
    bool seeks = snapshot && projectors_of(version, snapshot) && !sources->is_held;
    g_autoptr(qfs_sources) tried = seeks ? qfs_sources_new(sources->root, sources->folder) : NULL;
    struct qfs_projector_search search = {seeks ? projectors_of(version, snapshot) : NULL, tried};

    if (parse_patiently(version, seeks ? &search : NULL, error) && version->parsed)
        version->summary = qfs_summary_of(version->parsed);
    if (!seeks || !version->summary.takes_projector)
        return;
    qfs_sources_suspend(tried);
    version->tried = g_steal_pointer(&tried);
    version->projectors_digest = qfs_projectors_digest(search.projectors, version->file);
    version->retry_at = search.is_unsettled ? g_get_monotonic_time() + RETRY_US : 0;
}

bool qfs_version_examine(struct qfs_version *version, const struct qfs_snapshot *snapshot)
{
    /* Every read comes by here, and must not wait for whoever is making documents. */
    if (version->kind != QFS_VERSION_UNREAD)
        return false;

    QFS_LOCK_SCOPE(&version->lock);
    g_autoptr(GError) error = NULL;

    if (version->kind != QFS_VERSION_UNREAD)
        return false;
    version->sources->listed = snapshot ? snapshot->listed : NULL;
    if (needs_parse(version))
        read_model(version, snapshot, &error);
    version->sources->listed = NULL;
    version->sources->is_held = true;
    if (version->users == 0)
        qfs_sources_suspend(version->sources);
    version->is_left_over = error && error->code == QFS_ELEFT_OVER;
    if (error && !version->is_left_over) {
        version->problem = qfs_text_printable(error->message);
        version->retry_at = is_lasting(error) ? 0 : g_get_monotonic_time() + RETRY_US;
    }
    settle(version, version->problem  ? QFS_VERSION_BROKEN
                    : version->parsed ? QFS_VERSION_MODEL
                                      : QFS_VERSION_PLAIN);
    if (snapshot && version->users == 0) {
        version->checked_at = snapshot->read_at;
        version->checked_folder = digest_of(&snapshot->stat, 0);
    }
    return true;
}

static bool has_same_projectors(const struct qfs_version *version,
                                const struct qfs_snapshot *snapshot)
{
    const struct qfs_sources *tried = version->tried;

    return !version->summary.takes_projector ||
           (version->projectors_digest ==
                qfs_projectors_digest(projectors_of(version, snapshot), version->file) &&
            (!tried || qfs_sources_are_current(tried, tried->files, snapshot->listed)));
}

bool qfs_version_is_current(struct qfs_version *version, const struct qfs_snapshot *snapshot,
                            enum qfs_check check)
{
    const struct qfs_sources *sources = version->sources;
    uint64_t folder = digest_of(&snapshot->stat, 0);
    /* A snapshot lives for a moment, in which a large model is looked over at most once. */
    bool checks_all = check == QFS_CHECK_ALL_FILES ? version->checked_at < snapshot->read_at
                                                   : version->checked_folder != folder;

    if (version->is_stale || (version->retry_at && g_get_monotonic_time() >= version->retry_at) ||
        (version->kind == QFS_VERSION_MODEL && qfs_quarantine_holds(sources->files->pdata[0])) ||
        !qfs_sources_are_current(sources, checks_all ? sources->files : version->key_files,
                                 snapshot->listed) ||
        !has_same_projectors(version, snapshot))
        return false;
    if (checks_all) {
        version->checked_at = snapshot->read_at;
        version->checked_folder = folder;
    }
    return true;
}

/* Opens the files and parses them, as far as either is needed. */
static bool restore(struct qfs_version *version, GError **error)
{
    struct qfs_sources *sources = version->sources;

    if (version->problem)
        return qfs_fail_as(error, ESTALE, "%s", version->problem);
    if ((version->users > 0 || qfs_sources_resume(sources, error)) &&
        (version->kind != QFS_VERSION_MODEL || version->parsed || parse(version, NULL, error)))
        return true;
    if (version->users == 0)
        qfs_sources_suspend(sources);
    if (qfs_sources_explain_by_change(sources, error))
        version->is_stale = true;
    return false;
}

bool qfs_version_open(struct qfs_version *version, GError **error)
{
    qfs_version_examine(version, NULL);

    QFS_LOCK_SCOPE(&version->lock);
    bool ok = restore(version, error);

    version->users += ok;
    return ok;
}

void qfs_version_close(struct qfs_version *version)
{
    QFS_LOCK_SCOPE(&version->lock);

    if (--version->users > 0)
        return;
    qfs_sources_suspend(version->sources);
    /* An inherited one that is closed unread would have to be parsed with no descriptors. */
    if (version->kind == QFS_VERSION_UNREAD) {
        version->is_stale = true;
        version->problem = g_strdup("it has been closed");
        settle(version, QFS_VERSION_BROKEN);
    }
}

static struct qfs_document_set *make_documents(struct qfs_version *version,
                                               const struct qfs_snapshot *snapshot, GError **error)
{
    struct qfs_sources *own = version->sources;
    /* Only GGUF's documents are read out of the model's own files. */
    bool reads_model =
        version->kind == QFS_VERSION_MODEL &&
        (!version->parsed || version->parsed->model->container->type->holds_documents);
    g_autoptr(qfs_document_set) set = NULL;

    if (reads_model && !restore(version, error))
        return NULL;
    if (qfs_quarantine_begin_parse(own->files->pdata[0], error)) {
        struct qfs_sources *sources = qfs_sources_new(own->root, own->folder);

        sources->listed = snapshot->listed;
        set = version->parsed ? qfs_document_set_of_model(version->parsed, sources, error)
                              : qfs_document_set_of_side_file(version->file, sources, error);
        qfs_quarantine_end_parse();
    }

    bool ok = set && (!reads_model || qfs_sources_verify(own, error));

    if (version->users == 0)
        qfs_sources_suspend(own);
    if (!ok && qfs_sources_explain_by_change(own, error))
        version->is_stale = true;
    return ok ? g_steal_pointer(&set) : NULL;
}

struct qfs_document_set *qfs_version_documents(struct qfs_version *version,
                                               const struct qfs_snapshot *snapshot, bool *is_new,
                                               GError **error)
{
    QFS_LOCK_SCOPE(&version->lock);
    const struct qfs_sources *sources = version->documents ? version->documents->sources : NULL;

    *is_new = !sources || !qfs_sources_are_current(sources, sources->files, snapshot->listed);
    if (*is_new) {
        g_clear_pointer(&version->documents, qfs_document_set_unref);
        version->documents = make_documents(version, snapshot, error);
    }
    return version->documents ? qfs_document_set_ref(version->documents) : NULL;
}

uint64_t qfs_version_memory(struct qfs_version *version)
{
    QFS_LOCK_SCOPE(&version->lock);

    return (version->parsed ? version->parsed->memory : 0) +
           (version->documents ? version->documents->size : 0);
}

bool qfs_version_trim(struct qfs_version *version)
{
    /* Whoever has the lock is using it, and may be waiting for a store that hangs. */
    if (pthread_mutex_trylock(&version->lock) != 0)
        return false;
    if (version->users == 0)
        g_clear_pointer(&version->parsed, qfs_parsed_model_free);
    if (version->documents && version->documents->size > SMALL_DOCUMENTS_BYTES)
        g_clear_pointer(&version->documents, qfs_document_set_unref);
    pthread_mutex_unlock(&version->lock);
    return true;
}
