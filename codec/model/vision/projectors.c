#include "codec/model/vision/projectors.h"

#include "codec/model/files/name.h"
#include "codec/scheme/settings.h"

#include <string.h>
#include <xxhash.h>

#define NO_SUBJECT "-"
#define FLOAT_TYPES "f16|fp16|bf16|f32|fp32"

static const char idle_words[] = "mmproj|model|gguf|ggml|ud|i1|imat|imatrix|" FLOAT_TYPES;
static const char *const block_types[] = {"q", "iq", "tq", "mxfp", "nvfp", NULL};

enum {
    TYPE_ENDING_MAX = 3, /* as in IQ2_XXS */
};

static bool is_gguf(const char *file)
{
    struct qfs_model_name name;

    return qfs_model_name_parse(file, &name) && name.type == &qfs_gguf;
}

bool qfs_projector_is_name(const char *file)
{
    return strcasestr(file, "mmproj") && is_gguf(file);
}

static size_t word_length(const char *text)
{
    size_t length = 0;

    while (g_ascii_isalnum(text[length]) || (unsigned char)text[length] >= 0x80)
        length++;
    return length;
}

/* Of the name of a block type that the text starts with; or 0. */
static size_t type_length(const char *text)
{
    for (const char *const *type = block_types; *type; type++) {
        if (!g_str_has_prefix(text, *type) || !g_ascii_isdigit(text[strlen(*type)]))
            continue;

        size_t length = word_length(text);

        while (text[length] == '_' && word_length(text + length + 1) <= TYPE_ENDING_MAX)
            length += 1 + word_length(text + length + 1);
        return length;
    }
    return 0;
}

/* Runs of letters and of digits, between dashes: "-qwen-3-vl-" for Qwen3VL and for qwen3_vl. */
static char *subject_of(const char *file)
{
    g_autofree char *family = qfs_model_name_family(file);
    g_autofree char *lower = g_ascii_strdown(family, -1);
    GString *subject = g_string_new(NO_SUBJECT);

    for (const char *at = lower; *at;) {
        g_autofree char *word = g_strndup(at, word_length(at));
        size_t skipped = type_length(at);

        for (const char *c = word; *c && !skipped && !qfs_is_one_of(word, idle_words); c++) {
            g_string_append_c(subject, *c);
            if (!c[1] || g_ascii_isdigit(c[0]) != g_ascii_isdigit(c[1]))
                g_string_append_c(subject, '-');
        }
        at += MAX(MAX(skipped, strlen(word)), 1);
    }
    return g_string_free(subject, FALSE);
}

static void projector_name_clear(void *pointer)
{
    struct qfs_projector_name *name = pointer;

    g_free(name->file);
    g_free(name->subject);
}

static bool has_one_model(const GPtrArray *files)
{
    g_autofree char *first = NULL;

    for (guint i = 0; i < files->len; i++) {
        if (!is_gguf(files->pdata[i]) || qfs_projector_is_name(files->pdata[i]))
            continue;

        g_autofree char *subject = subject_of(files->pdata[i]);

        if (!first)
            first = g_steal_pointer(&subject);
        else if (!g_str_equal(first, subject))
            return false;
    }
    return true;
}

/* Makes the list if it is NULL. */
static void add(struct qfs_projectors **projectors, const char *prefix, const char *file,
                const char *subject)
{
    struct qfs_projector_name name = {g_strconcat(prefix, file, NULL), g_strdup(subject)};

    if (!*projectors) {
        *projectors = g_new0(struct qfs_projectors, 1);
        (*projectors)->files = g_array_new(FALSE, FALSE, sizeof name);
        g_array_set_clear_func((*projectors)->files, projector_name_clear);
    }
    g_array_append_val((*projectors)->files, name);
}

struct qfs_projectors *qfs_projectors_new(const GPtrArray *files)
{
    struct qfs_projectors *projectors = NULL;

    for (guint i = 0; i < files->len; i++) {
        const char *file = files->pdata[i];
        g_autofree char *subject = qfs_projector_is_name(file) ? subject_of(file) : NULL;

        if (subject)
            add(&projectors, "", file, subject);
    }
    if (projectors)
        projectors->has_one_model = has_one_model(files);
    return projectors;
}

struct qfs_projectors *qfs_projectors_of_one(const char *file)
{
    struct qfs_projectors *projectors = NULL;

    add(&projectors, "", file, NO_SUBJECT);
    projectors->has_one_model = true;
    return projectors;
}

bool qfs_projectors_may_be_above(const char *folder_name)
{
    g_autofree char *lower = g_ascii_strdown(folder_name, -1);
    bool ends_with_type = false;

    for (const char *at = lower; *at; at += MAX(MAX(type_length(at), word_length(at)), 1))
        ends_with_type = type_length(at) || qfs_is_one_of(at, FLOAT_TYPES);
    return ends_with_type;
}

struct qfs_projectors *qfs_projectors_from_above(const struct qfs_projectors *above,
                                                 const char *folder_name)
{
    g_autofree char *subject = subject_of(folder_name);
    struct qfs_projectors *projectors = NULL;

    /* A folder that is named for a model may be one of many, so its projector must be too. */
    for (guint i = 0; above && i < above->files->len; i++) {
        const struct qfs_projector_name *name =
            &g_array_index(above->files, struct qfs_projector_name, i);

        if (g_str_equal(subject, NO_SUBJECT) || g_str_equal(subject, name->subject))
            add(&projectors, "../", name->file, name->subject);
    }
    return projectors;
}

void qfs_projectors_free(struct qfs_projectors *projectors)
{
    g_array_unref(projectors->files);
    g_free(projectors);
}

GArray *qfs_projectors_for(const struct qfs_projectors *projectors, const char *file)
{
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(struct qfs_candidate));
    g_autofree char *subject = projectors ? subject_of(file) : NULL;

    for (guint i = 0; projectors && i < projectors->files->len; i++) {
        const struct qfs_projector_name *name =
            &g_array_index(projectors->files, struct qfs_projector_name, i);
        struct qfs_candidate candidate = {name->file, strlen(name->subject),
                                          projectors->has_one_model ||
                                              g_str_equal(subject, name->subject)};

        if (strstr(subject, name->subject) && !g_str_equal(file, name->file))
            g_array_append_val(candidates, candidate);
    }
    return candidates;
}

uint64_t qfs_projectors_digest(const struct qfs_projectors *projectors, const char *file)
{
    g_autoptr(GArray) candidates = qfs_projectors_for(projectors, file);
    uint64_t digest = 0;

    for (guint i = 0; i < candidates->len; i++) {
        const struct qfs_candidate *candidate = &g_array_index(candidates, struct qfs_candidate, i);

        digest = XXH3_64bits_withSeed(candidate->file, strlen(candidate->file),
                                      digest + candidate->is_certain);
    }
    return digest;
}
