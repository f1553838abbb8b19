#include "codec/model/vision/search.h"

#include "codec/container/gguf_field.h"
#include "codec/model/files/blob.h"
#include "codec/model/files/parts.h"
#include "codec/model/vision/join.h"
#include "codec/model/vision/projectors.h"

#include <string.h>

enum {
    CANDIDATES_MAX = 16,
};

struct seeker {
    struct qfs_model *model;
    struct qfs_sources *sources;
    qfs_open_fn *open;
};

static struct qfs_model *open_projector(const struct seeker *seeker, struct qfs_sources *sources,
                                        const char *file, GError **error)
{
    struct qfs_model_options options = {.raw_names = true, .float_type = seeker->model->float_type};

    return seeker->open(sources, file, options, error);
}

static bool join_file(const struct seeker *seeker, const char *file, GError **error)
{
    struct qfs_model *model = seeker->model;
    g_autoptr(qfs_model) projector = open_projector(seeker, seeker->sources, file, error);

    if (projector && projector->container->first_source == model->container->first_source)
        qfs_own_tower_extract(projector);

    const struct qfs_joint *joint = projector ? qfs_join_prepare(model, projector, error) : NULL;

    if (joint)
        qfs_join(model, g_steal_pointer(&projector), joint);
    return joint != NULL;
}

/* Fine-tunes of one base fit each other's projectors, and only their own names tell them apart. */
static bool check_same_name(const struct qfs_model *model, const struct qfs_model *projector,
                            GError **error)
{
    g_autofree char *ours = NULL;
    g_autofree char *theirs = NULL;

    if (!qfs_gguf_text_if_any(model->container, "general.name", &ours, error) ||
        !qfs_gguf_text_if_any(projector->container, "general.name", &theirs, error))
        return false;
    return !ours || !theirs || g_ascii_strcasecmp(ours, theirs) == 0 ||
           qfs_fail(error,
                    "it is for \"%.200s\", and the folder has several models; if it is for this "
                    "one too, name it after this one",
                    theirs);
}

static bool fits(const struct seeker *seeker, struct qfs_sources *tried,
                 const struct qfs_candidate *candidate, GError **error)
{
    const struct qfs_model *model = seeker->model;
    g_autoptr(qfs_model) projector = open_projector(seeker, tried, candidate->file, error);

    return projector && qfs_join_prepare(model, projector, error) &&
           (candidate->is_certain || check_same_name(model, projector, error)) &&
           qfs_sources_verify(tried, error);
}

static off_t size_of(const struct qfs_sources *tried, const struct qfs_candidate *candidate)
{
    const struct qfs_source *source = g_hash_table_lookup(tried->by_name, candidate->file);

    return source ? source->stat.st_size : 0;
}

/* The closest name comes first, and then the most precise, which is the largest. */
static int compare_candidates(const void *left, const void *right, void *tried)
{
    const struct qfs_candidate *a = left;
    const struct qfs_candidate *b = right;

    if (a->closeness != b->closeness)
        return a->closeness > b->closeness ? -1 : 1;
    if (size_of(tried, a) != size_of(tried, b))
        return size_of(tried, a) > size_of(tried, b) ? -1 : 1;
    return strcmp(a->file, b->file);
}

static GArray *rank_candidates(const struct qfs_projector_search *search, const char *file)
{
    GArray *candidates = qfs_projectors_for(search->projectors, file);

    g_array_sort_with_data(candidates, compare_candidates, search->tried);
    g_array_set_size(candidates, MIN(candidates->len, CANDIDATES_MAX));
    for (guint i = 0; i < candidates->len; i++)
        qfs_sources_find(search->tried, g_array_index(candidates, struct qfs_candidate, i).file);
    g_array_sort_with_data(candidates, compare_candidates, search->tried);
    return candidates;
}

/* A projector that is on its way must not take the text model from those who use it. */
static bool may_pass_over(struct qfs_projector_search *search, const GError *failure)
{
    bool is_changing = failure->code == EBUSY || failure->code == ESTALE;

    search->is_unsettled |= is_changing;
    return is_changing || failure->code == QFS_EINVALID || failure->code == EACCES ||
           failure->code == ENOENT || failure->code == QFS_ELEFT_OVER;
}

static bool search_folder(const struct seeker *seeker, const char *file,
                          struct qfs_projector_search *search, GError **error)
{
    g_autoptr(GArray) candidates = rank_candidates(search, file);
    g_autofree char *note = NULL;

    for (guint i = 0; i < candidates->len; i++) {
        const struct qfs_candidate *candidate = &g_array_index(candidates, struct qfs_candidate, i);
        g_autoptr(GError) failure = NULL;

        if (fits(seeker, search->tried, candidate, &failure))
            return join_file(seeker, candidate->file, error);
        /* One that was written to while it was read has not been seen at all. */
        search->is_unsettled |= !qfs_sources_are_current(search->tried, search->tried->files, NULL);
        if (!may_pass_over(search, failure) && !search->is_unsettled)
            return qfs_fail_as(error, failure->code, "%s", failure->message);
        if (!note)
            note = g_strdup_printf("the %s beside it is not joined: %s", candidate->file,
                                   failure->message);
    }
    if (note)
        qfs_model_note(seeker->model, "%s", note);
    return true;
}

static bool join_known(const struct seeker *seeker, GError **error)
{
    const struct qfs_sources *sources = seeker->sources;

    for (guint i = 0; i < sources->files->len; i++) {
        const struct qfs_source *source = sources->files->pdata[i];

        if (source->stat.st_mode &&
            (qfs_projector_is_name(source->name) || (i > 0 && qfs_blob_is_name(source->name))))
            return join_file(seeker, source->name, error);
    }
    return true;
}

static bool join_own(const struct seeker *seeker, const char *file, GError **error)
{
    g_autoptr(GError) failure = NULL;

    return join_file(seeker, file, &failure) ||
           qfs_model_excuse(seeker->model,
                            "it is a text model here; its vision tower shows with --raw-names",
                            failure, error);
}

bool qfs_search_projector(struct qfs_model *model, struct qfs_sources *sources, const char *file,
                          struct qfs_projector_search *search, qfs_open_fn *open, GError **error)
{
    const struct seeker *seeker = &(struct seeker){model, sources, open};

    if (qfs_own_tower_is_in(model))
        return join_own(seeker, file, error);
    model->takes_projector = qfs_join_is_possible(model) && !qfs_projector_is_name(file);
    if (!model->takes_projector)
        return true;
    return search ? search_folder(seeker, file, search, error) : join_known(seeker, error);
}
