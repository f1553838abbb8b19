/* Makes each tensor of the file out of the model's, by following the rules and undoing them. */
#include "codec/model/convert/converter.h"

#include "codec/base/text.h"
#include "codec/container/gguf_draft.h"
#include "codec/container/gguf_field.h"
#include "codec/model/convert/undo.h"
#include "codec/tensor/rearrange.h"

#include <math.h>
#include <string.h>

struct piece {
    const struct qfs_selection *values;
    uint64_t first;
};

/* A tensor of the file, while its pieces are collected. */
struct stored {
    char *name;
    struct qfs_shape shape;
    GArray *pieces; /* of struct piece */
    GPtrArray *origins;
};

struct making {
    struct qfs_converter *converter;
    GPtrArray *stored; /* of struct stored, in the order of the rules */
    GHashTable *by_name;
    GArray *log;        /* of struct qfs_logged_edit */
    GHashTable *fields; /* the name of a list in the metadata, to its numbers so far */
};

static void stored_free(void *pointer)
{
    struct stored *stored = pointer;

    g_free(stored->name);
    g_array_unref(stored->pieces);
    g_ptr_array_unref(stored->origins);
    g_free(stored);
}

static struct stored *find_or_add(struct making *making, const char *name,
                                  const struct qfs_shape *shape)
{
    struct stored *stored = g_hash_table_lookup(making->by_name, name);

    if (stored)
        return stored;
    stored = g_new(struct stored, 1);
    *stored = (struct stored){g_strdup(name), *shape,
                              g_array_new(FALSE, FALSE, sizeof(struct piece)), g_ptr_array_new()};
    g_ptr_array_add(making->stored, stored);
    g_hash_table_insert(making->by_name, stored->name, stored);
    return stored;
}

static bool evaluate_shape(struct qfs_name_mapper *mapper, const struct qfs_rule *rule,
                           struct qfs_shape *shape, GError **error)
{
    g_auto(GStrv) sizes = qfs_formula_split(rule->shape);

    *shape = (struct qfs_shape){g_strv_length(sizes)};
    for (uint32_t i = 0; i < shape->rank; i++) {
        if (!qfs_name_mapper_count(mapper, sizes[i], &shape->dims[i], error))
            return false;
    }
    return qfs_shape_values(shape) > 0 && qfs_shape_values(shape) < 1ULL << 53
               ? true
               : qfs_fail(error, "it is missing, or the config gives it no sound size");
}

/* Apertus has a number for each layer in the metadata, which is read here and now. */
static bool add_to_field(struct making *making, const struct qfs_rule *rule, const char *shown,
                         GError **error)
{
    const struct qfs_tensor *original = qfs_converter_original(making->converter, shown);
    GArray *numbers = g_hash_table_lookup(making->fields, rule->stored);

    if (!original)
        return qfs_fail(error, "it is missing");

    g_autoptr(GArray) floats = qfs_tensor_floats(original, error);

    if (!floats)
        return false;
    if (!numbers)
        g_hash_table_insert(making->fields, (char *)rule->stored,
                            numbers = g_array_new(FALSE, FALSE, sizeof(double)));
    g_array_append_vals(numbers, &(double){g_array_index(floats, float, 0)}, 1);
    qfs_gguf_set_numbers(making->converter->result->draft, rule->stored, QFS_GGUF_F32,
                         (const void *)numbers->data, numbers->len);
    g_hash_table_add(making->converter->restored, (void *)original);
    return true;
}

static bool log_taking(struct making *making, const struct qfs_rule *rule,
                       struct qfs_prefixes prefixes, GError **error)
{
    struct qfs_name_mapper *mapper = &making->converter->mapper;
    g_autofree char *name = g_strconcat(prefixes.stored, rule->stored, NULL);
    bool is_stack = strchr(rule->shown, '*');
    struct qfs_shape whole;

    if (!evaluate_shape(mapper, rule, &whole, error))
        return false;

    struct qfs_shape one = {whole.rank - is_stack};
    uint64_t count = is_stack ? whole.dims[0] : 1;

    if (mapper->tensors->len + count > QFS_TENSORS_MAX)
        return qfs_fail(error, "there would be more than the limit of %d", QFS_TENSORS_MAX);
    memcpy(one.dims, whole.dims + is_stack, one.rank * sizeof *one.dims);
    for (uint64_t expert = 0; expert < count; expert++) {
        g_autofree char *shown = qfs_rule_name(prefixes.shown, rule->shown, expert);
        struct qfs_logged_edit taking = {
            .before = one, .stored = find_or_add(making, name, &whole), .expert = expert};

        g_array_append_val(making->log, taking);
        g_ptr_array_add(mapper->tensors, qfs_converter_stand_in(shown, &one));
        if (!qfs_undo_log(mapper, rule->edits, making->log, error))
            return false;
    }
    return true;
}

static bool log_rule(void *making, const struct qfs_rule *rule, struct qfs_prefixes prefixes,
                     GError **error)
{
    if (!rule->shown)
        return true;

    g_autofree char *shown = g_strconcat(prefixes.shown, rule->shown, NULL);

    return (rule->is_field ? add_to_field(making, rule, shown, error)
                           : log_taking(making, rule, prefixes, error)) ||
           qfs_fail_in(error, "its tensor \"%s\" does not fit: ", shown);
}

static bool check_original(const struct qfs_tensor *original, const struct qfs_tensor *shown,
                           GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);

    if (!qfs_tensor_is_float(original))
        return qfs_fail(error, "its tensor \"%s\" is %s", original->name, original->format);
    if (original->shape.rank == shown->shape.rank &&
        memcmp(original->shape.dims, shown->shape.dims,
               shown->shape.rank * sizeof *shown->shape.dims) == 0)
        return true;
    qfs_shape_print(&shown->shape, text);
    return qfs_fail(error, "by its config, its tensor \"%s\" should have the shape %s",
                    original->name, text->str);
}

/* Undoes the entries of the log that made one tensor, which are the last before `*end`. */
static bool undo_tensor(struct making *making, const struct qfs_tensor *shown, guint *end,
                        GError **error)
{
    struct qfs_converter *converter = making->converter;
    GPtrArray *selections = converter->result->selections;
    const struct qfs_tensor *original = qfs_converter_original(converter, shown->name);
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(struct qfs_undone));
    bool is_restored = true;

    if (original && !check_original(original, shown, error))
        return false;
    g_array_append_vals(
        stack, &(struct qfs_undone){original ? qfs_selection_tensor(selections, original) : NULL},
        1);
    while (stack->len > 0) {
        const struct qfs_logged_edit *edit =
            &g_array_index(making->log, struct qfs_logged_edit, --*end);
        struct qfs_undone last = g_array_index(stack, struct qfs_undone, stack->len - 1);
        struct stored *stored = edit->stored;

        if (edit->undoing) {
            qfs_undo(edit, stack, selections);
            continue;
        }
        g_array_set_size(stack, stack->len - 1);
        is_restored &= !last.is_made_up;
        if (last.is_made_up)
            continue;
        if (!original)
            return qfs_fail(error, "it lacks the tensor \"%s\"", shown->name);
        g_array_append_vals(
            stored->pieces,
            &(struct piece){last.values,
                            edit->expert * qfs_shape_values(&edit->before) + last.first},
            1);
        g_ptr_array_insert(stored->origins, 0, (void *)original);
    }
    if (is_restored)
        g_hash_table_add(converter->restored, (void *)original);
    else
        g_ptr_array_add(converter->result->way_back.dropped, g_strdup(shown->name));
    return true;
}

static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left;
    const struct piece *b = right;

    return (a->first > b->first) - (a->first < b->first);
}

/* Rows that the rules leave out at its end are padding. */
static const struct qfs_selection *put_together(struct stored *stored, GPtrArray *selections)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    uint64_t left = qfs_shape_values(&stored->shape);

    g_array_sort(stored->pieces, compare_pieces);
    for (guint i = 0; i < stored->pieces->len; i++) {
        const struct qfs_selection *values = g_array_index(stored->pieces, struct piece, i).values;

        g_ptr_array_add(parts, (void *)values);
        left -= qfs_selection_count(values);
    }
    g_ptr_array_add(parts, (void *)qfs_selection_floats(selections, NULL, left));
    return qfs_selection_join(selections, parts);
}

/* For a llama.cpp that wants them as one: the reverse of architecture/fused.c. */
static void join_attention(struct making *making, struct stored *queries)
{
    static const char *const others[] = {".attn_k.", ".attn_v."};
    g_autoptr(GString) name = g_string_new(queries->name);

    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        g_string_replace(g_string_assign(name, queries->name), ".attn_q.", others[i], 1);

        struct stored *other = g_hash_table_lookup(making->by_name, name->str);
        struct piece piece = {put_together(other, making->converter->result->selections),
                              qfs_shape_values(&queries->shape)};

        g_array_append_val(queries->pieces, piece);
        queries->shape.dims[0] += other->shape.dims[0];
        g_array_set_size(other->pieces, 0);
    }
}

static void add_tensors(struct making *making, bool joins_attention)
{
    for (guint i = 0; i < making->stored->len; i++) {
        struct stored *stored = making->stored->pdata[i];
        g_autoptr(GString) name = g_string_new(stored->name);

        if (joins_attention && g_string_replace(name, ".attn_q.", ".attn_qkv.", 1))
            join_attention(making, stored);
        if (stored->pieces->len > 0)
            qfs_converter_add_tensor(making->converter, name->str, &stored->shape,
                                     put_together(stored, making->converter->result->selections),
                                     stored->origins);
    }
}

bool qfs_converter_make_tensors(struct qfs_converter *converter, GError **error)
{
    struct qfs_name_mapper *mapper = &converter->mapper;
    g_autoptr(GPtrArray) stored = g_ptr_array_new_with_free_func(stored_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) log = g_array_new(FALSE, FALSE, sizeof(struct qfs_logged_edit));
    g_autoptr(GHashTable) fields =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
    struct making making = {converter, stored, by_name, log, fields};
    bool joins_attention;

    if (!qfs_name_mapper_holds(mapper, "joins_qkv", &joins_attention, error) ||
        !qfs_name_mapper_each_rule(mapper, log_rule, &making, error))
        return false;
    for (guint i = mapper->tensors->len, end = log->len; i-- > 0;) {
        if (!undo_tensor(&making, mapper->tensors->pdata[i], &end, error))
            return false;
    }
    add_tensors(&making, joins_attention);
    return true;
}
