/*
 * The names that other runtimes give the tensors of moshi and PersonaPlex, and the way back to
 * PyTorch's. The depformer has weights for each of its *steps*. Its attention comes out fused, with
 * the steps' rows one below the other, which is the only form that both servers accept.
 */
#include "codec/model/mapping.h"

#include "codec/base/size.h"
#include "codec/base/text.h"
#include "codec/scheme/rearrange.h"

#include <inttypes.h>
#include <string.h>

/* What becomes of the tensors whose names differ only in the step. */
enum treatment {
    EACH,   /* each is renamed */
    JOINED, /* they are the rows of one tensor */
    COPIES, /* they are the same tensor */
    UNKNOWN,
};

/* A pattern may have one '*', for any text, and one '#', for a step. */
struct rename {
    const char *from, *to;
    enum treatment treatment;
    const char *first_to; /* unless NULL: the name of step 0, and the others count from 0 */
};

/* In each table, the first row that matches is taken. */
static const struct rename from_moshi_cpp[] = {
    {"lm.*.in_projs.#.weight", "*.in_proj_weight", JOINED, NULL},
    {"lm.*.out_projs.#.weight", "*.out_proj.weight", JOINED, NULL},
    /* These two only have their steps counted. */
    {"lm.*.gating.#.linear_in.weight", "*.gating.#.linear_in.weight", EACH, NULL},
    {"lm.*.gating.#.linear_out.weight", "*.gating.#.linear_out.weight", EACH, NULL},
    {"lm.*", "*", EACH, NULL},
    {"*", NULL, UNKNOWN, NULL},
};

static const struct rename from_candle[] = {
    {"depformer.#.emb.*", "depformer_emb.#.*", EACH, "depformer_text_emb.*"},
    {"depformer.#.linear_in.*", "depformer_in.#.*", EACH, NULL},
    {"depformer.#.linear_out.*", "linears.#.*", EACH, NULL},
    {"depformer.#.transformer.*.linear_in.weight", "depformer.*.#.linear_in.weight", EACH, NULL},
    {"depformer.#.transformer.*.linear_out.weight", "depformer.*.#.linear_out.weight", EACH, NULL},
    {"depformer.#.transformer.*.in_proj_weight", "depformer.*.in_proj_weight", JOINED, NULL},
    {"depformer.#.transformer.*.out_proj.weight", "depformer.*.out_proj.weight", JOINED, NULL},
    {"depformer.#.transformer.*.alpha", "depformer.*.alpha", COPIES, NULL},
    {"depformer.#.*", NULL, UNKNOWN, NULL},
    {"*", "*", EACH, NULL},
};

static const struct rename from_mlx[] = {
    {"depformer.slices.#.emb.*", "depformer_emb.#.*", EACH, "depformer_text_emb.*"},
    {"depformer.slices.#.linear_in.*", "depformer_in.#.*", EACH, NULL},
    {"depformer.slices.#.linear_out.*", "linears.#.*", EACH, NULL},
    {"depformer.slices.#.transformer.*.linear_in.weight", "depformer.*.#.linear_in.weight", EACH,
     NULL},
    {"depformer.slices.#.transformer.*.linear_out.weight", "depformer.*.#.linear_out.weight", EACH,
     NULL},
    {"depformer.slices.#.transformer.*.in_proj.weight", "depformer.*.in_proj_weight", JOINED, NULL},
    {"depformer.slices.#.transformer.*.out_proj.weight", "depformer.*.out_proj.weight", JOINED,
     NULL},
    {"depformer.slices.#.transformer.*.norm1.weight", "depformer.*.norm1.alpha", COPIES, NULL},
    {"depformer.slices.#.transformer.*.norm2.weight", "depformer.*.norm2.alpha", COPIES, NULL},
    {"depformer.*", NULL, UNKNOWN, NULL},
    {"audio_embs.*", "emb.*", EACH, NULL},
    {"*.in_proj.weight", "*.in_proj_weight", EACH, NULL},
    {"*.norm1.weight", "*.norm1.alpha", EACH, NULL},
    {"*.norm2.weight", "*.norm2.alpha", EACH, NULL},
    {"out_norm.weight", "out_norm.alpha", EACH, NULL},
    /* Only RMS norms call their weight "alpha", and they have no bias. */
    {"out_norm.bias", NULL, UNKNOWN, NULL},
    {"*", "*", EACH, NULL},
};

/* The files have no metadata, so a release is known by two of its tensors. */
static const struct {
    enum qfs_container_kind kind;
    const char *signs[2];
    const struct rename *renames; /* the last matches every name */
} releases[] = {
    {QFS_GGUF, {"lm.text_emb.weight", "lm.text_linear.weight"}, from_moshi_cpp},
    {QFS_GGUF, {"text_emb.weight", "text_linear.weight"}, from_candle},
    {QFS_SAFETENSORS, {"audio_embs.0.weight", "text_linear.weight"}, from_mlx},
};

/* A tensor, and how its name matched. */
struct match {
    const struct qfs_tensor *tensor;
    const struct rename *rename;
    const char *text; /* what '*' stood for, within the name */
    size_t length;
    uint64_t step;
};

static bool matches(const char *pattern, const char *name, struct match *match)
{
    for (; *pattern && *pattern != '*'; pattern++) {
        if (*pattern == '#' && g_ascii_isdigit(*name))
            match->step = g_ascii_strtoull(name, (char **)&name, 10);
        else if (*pattern == '#' || *pattern != *name++)
            return false;
    }
    if (!*pattern)
        return !*name;
    match->text = name;
    for (match->length = 0; !matches(pattern + 1, name + match->length, match); match->length++) {
        if (!name[match->length])
            return false;
    }
    return true;
}

static struct match match_first(const struct rename *renames, const struct qfs_tensor *tensor)
{
    for (;; renames++) {
        struct match match = {.tensor = tensor, .rename = renames, .text = ""};

        if (matches(renames->from, tensor->name, &match))
            return match;
    }
}

static char *fill_in(const char *pattern, const struct match *match, uint64_t step)
{
    GString *name = g_string_new(NULL);

    for (; *pattern; pattern++) {
        if (*pattern == '*')
            g_string_append_len(name, match->text, (gssize)match->length);
        else if (*pattern == '#')
            g_string_append_printf(name, "%" PRIu64, step);
        else
            g_string_append_c(name, *pattern);
    }
    return g_string_free(name, FALSE);
}

/* Orders matches by series, which is those that differ only in the step. */
static int compare_series(const struct match *a, const struct match *b)
{
    if (a->rename != b->rename)
        return a->rename < b->rename ? -1 : 1;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return memcmp(a->text, b->text, a->length);
}

static int compare_matches(const void *left, const void *right)
{
    const struct match *a = left;
    const struct match *b = right;
    int order = compare_series(a, b);

    return order ? order : (a->step > b->step) - (a->step < b->step);
}

static bool in_depformer(const struct match *match)
{
    return strchr(match->rename->from, '#') && strstr(match->tensor->name, "depformer.");
}

struct renaming {
    const struct qfs_container *container;
    uint64_t last_step; /* of the depformer */
    uint64_t compared;  /* bytes of copies so far */
    GPtrArray *tensors;
    GHashTable *names;
};

static bool check_steps(const struct renaming *renaming, const struct match *series, size_t count,
                        GError **error)
{
    uint64_t last = in_depformer(series) ? renaming->last_step : 0;
    size_t step = 0;

    while (step < count && step <= last && series[step].step == step)
        step++;
    if (step < count && (step > last || series[step].step < step))
        return qfs_fail(error, "tensor \"%s\" is a step too many", series[step].tensor->name);

    g_autofree char *next = fill_in(series->rename->from, series, step);

    return step > last || qfs_fail(error, "tensor \"%s\" is missing", next);
}

static bool same_shape(const struct qfs_shape *a, const struct qfs_shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0;
}

static bool check_copy(struct renaming *renaming, const char *name, const char *copy_name,
                       GError **error)
{
    const struct qfs_stored *original = qfs_container_find(renaming->container, name, "");
    const struct qfs_stored *copy = qfs_container_find(renaming->container, copy_name, "");

    if (!original || !copy || original->size != copy->size || original->type != copy->type)
        return qfs_fail(error, "tensors \"%s\" and \"%s\" differ in type", name, copy_name);

    size_t size = original->size;

    renaming->compared = qfs_size_add(renaming->compared, size);
    if (renaming->compared > QFS_HEADER_BYTES_MAX)
        return qfs_fail(error, "its norms exceed the limit of %d bytes", QFS_HEADER_BYTES_MAX);

    g_autofree char *bytes = g_malloc(2 * size + 1);

    return qfs_source_read(original->source, bytes, size, original->offset, error) &&
           qfs_source_read(copy->source, bytes + size, size, copy->offset, error) &&
           (memcmp(bytes, bytes + size, size) == 0 ||
            qfs_fail(error, "tensors \"%s\" and \"%s\" should be equal", name, copy_name));
}

/* ggml drops outer dimensions of 1, which PyTorch insists on. */
static bool shape_norm(struct qfs_tensor *norm, GError **error)
{
    uint64_t values = qfs_shape_values(&norm->shape);

    if (norm->shape.rank == 0 || norm->shape.dims[norm->shape.rank - 1] != values)
        return qfs_fail(error, "tensor \"%s\" should be a vector", norm->name);
    return qfs_tensor_reshape(norm, &(struct qfs_shape){3, {1, 1, values}}, error);
}

static struct qfs_tensor *add_renamed(struct renaming *renaming, const struct match *match,
                                      GError **error)
{
    const struct rename *rename = match->rename;
    g_autofree char *name = rename->first_to && match->step == 0
                                ? fill_in(rename->first_to, match, 0)
                                : fill_in(rename->to, match, match->step - !!rename->first_to);
    struct qfs_tensor *tensor = qfs_tensor_copy(match->tensor, name);

    g_ptr_array_add(renaming->tensors, tensor);
    if (!g_hash_table_add(renaming->names, tensor->name))
        return qfs_null(qfs_fail(error, "two tensors would be called \"%s\"", name));
    return !g_str_has_suffix(name, ".alpha") || shape_norm(tensor, error) ? tensor : NULL;
}

static bool add_step(struct renaming *renaming, struct qfs_tensor *whole, const struct match *first,
                     const struct match *next, GError **error)
{
    if (next->rename->treatment == EACH)
        return add_renamed(renaming, next, error) != NULL;
    if (!same_shape(&first->tensor->shape, &next->tensor->shape))
        return qfs_fail(error, "tensors \"%s\" and \"%s\" differ in shape", first->tensor->name,
                        next->tensor->name);
    if (next->rename->treatment == COPIES)
        return check_copy(renaming, first->tensor->name, next->tensor->name, error);
    return qfs_tensor_append(whole, next->tensor, error) ||
           qfs_fail_in(error, "tensor \"%s\": ", first->tensor->name);
}

static bool add_series(struct renaming *renaming, const struct match *series, size_t count,
                       GError **error)
{
    if (!check_steps(renaming, series, count, error))
        return false;

    struct qfs_tensor *whole = add_renamed(renaming, series, error);

    for (size_t i = 1; whole && i < count; i++) {
        if (!add_step(renaming, whole, series, series + i, error))
            return false;
    }
    return whole != NULL;
}

static bool rename_all(struct qfs_model *model, const struct rename *renames, GError **error)
{
    size_t count = model->tensors->len;
    g_autofree struct match *all = g_new(struct match, count);
    g_autoptr(GPtrArray) tensors = qfs_tensors_new();
    g_autoptr(GHashTable) names = g_hash_table_new(qfs_text_hash, g_str_equal);
    struct renaming renaming = {.container = model->container, .tensors = tensors, .names = names};

    for (size_t i = 0; i < count; i++) {
        all[i] = match_first(renames, model->tensors->pdata[i]);
        if (all[i].rename->treatment == UNKNOWN)
            return qfs_fail(error, "tensor \"%s\" is not one of moshi's", all[i].tensor->name);
        if (in_depformer(&all[i]))
            renaming.last_step = MAX(renaming.last_step, all[i].step);
    }
    qsort(all, count, sizeof *all, compare_matches);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && compare_series(&all[start], &all[end]) == 0)
            end++;
        if (!add_series(&renaming, all + start, end - start, error))
            return false;
    }
    g_ptr_array_unref(model->tensors);
    model->tensors = g_steal_pointer(&tensors);
    model->side_files = true;
    return true;
}

bool qfs_mapping_moshi(struct qfs_model *model, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(releases); i++) {
        if (model->container->kind == releases[i].kind &&
            qfs_container_find(model->container, releases[i].signs[0], "") &&
            qfs_container_find(model->container, releases[i].signs[1], ""))
            return rename_all(model, releases[i].renames, error);
    }
    return true;
}
