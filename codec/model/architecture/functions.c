/*
 * The functions in formulas. A KEY is spelt as in keys.h, and reading it accounts for it. In a
 * TENSOR's name, "#" is the number of the layer at hand.
 */
#include "codec/model/architecture/name_mapper.h"

#include "codec/container/gguf_field.h"
#include "codec/model/architecture/published.h"
#include "codec/model/tokenizer/keys.h"
#include "codec/tensor/rearrange.h"

#include <float.h>
#include <math.h>

struct use {
    struct qfs_name_mapper *mapper;
    char **arguments;
    double *value;
    GError **error;
};

static bool argument(struct use use, unsigned index, double *value)
{
    return qfs_name_mapper_number(use.mapper, use.arguments[index], value, use.error);
}

/* Gives argument `index` for a key that has not given a value. */
static bool fall_back(struct use use, unsigned index)
{
    use.mapper->used_default = true;
    return argument(use, index, use.value);
}

static bool call_guess(struct use use)
{
    return fall_back(use, 0);
}

static bool call_count(struct use use)
{
    uint64_t count;

    if (!qfs_keys_count(use.mapper->keys, use.arguments[0], use.arguments[1] ? 0 : QFS_REQUIRED,
                        &count, use.error))
        return false;
    *use.value = (double)count;
    return count != 0 || fall_back(use, 1);
}

static bool call_real(struct use use)
{
    float real;

    if (!qfs_keys_real(use.mapper->keys, use.arguments[0], use.arguments[1] ? 0 : QFS_REQUIRED,
                       &real, use.error))
        return false;
    *use.value = real;
    return real != 0 || fall_back(use, 1);
}

static bool check_number(struct use use)
{
    return isfinite(*use.value) || qfs_fail(use.error, "its \"%s.%s\" should be a number",
                                            use.mapper->keys->architecture, use.arguments[0]);
}

static bool call_number(struct use use)
{
    return qfs_keys_number(use.mapper->keys, use.arguments[0], NAN, use.value, use.error) &&
           (qfs_keys_gives(use.mapper->keys, use.arguments[0]) ? check_number(use)
                                                               : fall_back(use, 1));
}

static bool call_flag(struct use use)
{
    bool flag;

    if (!qfs_keys_flag(use.mapper->keys, use.arguments[0], false, &flag, use.error))
        return false;
    *use.value = flag;
    return qfs_keys_gives(use.mapper->keys, use.arguments[0]) || fall_back(use, 1);
}

static bool call_item(struct use use)
{
    struct qfs_keys *keys = use.mapper->keys;
    const char *key = use.arguments[0];
    uint64_t index;

    if (use.arguments[2] && !qfs_keys_gives(keys, key))
        return fall_back(use, 2);
    return qfs_name_mapper_count(use.mapper, use.arguments[1], &index, use.error) &&
           qfs_keys_item(keys, key, index, use.value, use.error) &&
           (*use.value == -INFINITY || check_number(use));
}

static bool call_length(struct use use)
{
    const GArray *list;

    if (!qfs_keys_list(use.mapper->keys, use.arguments[0], &list, use.error))
        return false;
    *use.value = list ? list->len : 0;
    return true;
}

static bool call_has_key(struct use use)
{
    *use.value = qfs_keys_gives(use.mapper->keys, use.arguments[0]);
    return true;
}

static bool call_says(struct use use)
{
    g_autofree char *name = qfs_keys_take(use.mapper->keys, use.arguments[0]);
    g_autofree char *text = NULL;

    if (name && !qfs_gguf_text_if_any(use.mapper->container, name, &text, use.error))
        return false;
    *use.value = g_strcmp0(text, use.arguments[1]) == 0;
    return true;
}

static bool call_token(struct use use)
{
    uint64_t id = qfs_gguf_count(use.mapper->container, use.arguments[0], UINT64_MAX);

    *use.value = (double)id;
    return id != UINT64_MAX || fall_back(use, 1);
}

static bool call_tokenizer_is(struct use use)
{
    g_autofree char *kind = NULL;
    bool ok = qfs_gguf_text_if_any(use.mapper->container, QFS_TOKENIZER_KIND_KEY, &kind, use.error);

    *use.value = g_strcmp0(kind, use.arguments[0]) == 0;
    return ok;
}

static bool call_by_ollama(struct use use)
{
    *use.value = qfs_published_is_from_ollama(use.mapper->keys);
    return true;
}

static const struct qfs_tensor *find_tensor(struct use use)
{
    g_autofree char *name = qfs_name_mapper_in_layer(use.mapper, use.arguments[0]);

    return g_hash_table_lookup(use.mapper->stored, name);
}

static bool call_has(struct use use)
{
    *use.value = find_tensor(use) != NULL;
    return true;
}

static bool call_size(struct use use)
{
    const struct qfs_tensor *tensor = find_tensor(use);
    uint64_t axis;

    if (!qfs_name_mapper_count(use.mapper, use.arguments[1], &axis, use.error))
        return false;
    *use.value = tensor != NULL;
    if (tensor && axis < tensor->shape.rank)
        *use.value = (double)tensor->shape.dims[tensor->shape.rank - 1 - axis];
    return true;
}

static bool call_run(struct use use)
{
    const char *name = use.arguments[0];
    const struct qfs_tensor *tensor = qfs_name_mapper_take(use.mapper, name, use.error);
    uint64_t first;
    double sought;

    if (!tensor || !qfs_name_mapper_count(use.mapper, use.arguments[1], &first, use.error) ||
        !argument(use, 2, &sought))
        return false;

    g_autoptr(GArray) floats = qfs_tensor_floats(tensor, use.error);
    uint64_t end = first;

    if (!floats)
        return qfs_fail_in(use.error, "its tensor \"%s\" cannot be read: ", name);
    while (end < floats->len && qfs_keys_agree(g_array_index(floats, float, end), sought))
        end++;
    *use.value = (double)(end - first);
    return true;
}

static bool call_setting(struct use use)
{
    const cJSON *item = qfs_json_get(use.mapper->config, use.arguments[0]);

    *use.value = cJSON_IsTrue(item);
    return cJSON_IsBool(item) || qfs_json_number(item, use.value) || fall_back(use, 1);
}

static bool evaluate_at(struct use use, uint64_t layer, unsigned index, double *value)
{
    struct qfs_name_mapper *mapper = use.mapper;
    uint64_t outer = mapper->layer;
    bool used_layer = mapper->used_layer;

    mapper->layer = layer;

    bool ok = argument(use, index, value);

    mapper->layer = outer;
    mapper->used_layer = used_layer;
    return ok;
}

static bool call_at(struct use use)
{
    uint64_t layer;

    return qfs_name_mapper_count(use.mapper, use.arguments[0], &layer, use.error) &&
           evaluate_at(use, layer, 1, use.value);
}

/* What a formula comes to over all layers. */
struct survey {
    uint64_t layers;
    uint64_t holding;        /* how many have a value other than 0 */
    uint64_t first;          /* the first of those, or `layers` */
    double sum, least, most; /* of those */
};

static bool take_survey(struct use use, struct survey *survey)
{
    *survey = (struct survey){0};
    if (!qfs_name_mapper_layers(use.mapper, "layers", &survey->layers, use.error))
        return false;
    for (uint64_t layer = 0; layer < survey->layers; layer++) {
        double value;

        if (!evaluate_at(use, layer, 0, &value))
            return false;
        survey->first += value == 0 && survey->holding == 0;
        if (value == 0)
            continue;
        survey->sum += value;
        survey->least = survey->holding ? MIN(survey->least, value) : value;
        survey->most = survey->holding++ ? MAX(survey->most, value) : value;
    }
    return true;
}

static bool call_all(struct use use)
{
    struct survey survey;
    bool ok = take_survey(use, &survey);

    *use.value = survey.holding == survey.layers;
    return ok;
}

static bool call_sum(struct use use)
{
    struct survey survey;
    bool ok = take_survey(use, &survey);

    *use.value = survey.sum;
    return ok;
}

static bool call_first(struct use use)
{
    struct survey survey;
    bool ok = take_survey(use, &survey);

    *use.value = (double)survey.first;
    return ok;
}

static bool call_same(struct use use)
{
    struct survey survey;

    if (!take_survey(use, &survey))
        return false;
    *use.value = survey.most;
    return survey.least == survey.most ||
           qfs_fail(use.error, "its layers differ in %s, which %s cannot express", use.arguments[0],
                    use.mapper->architecture->class_name);
}

static bool call_near(struct use use)
{
    double a;
    double b;

    if (!argument(use, 0, &a) || !argument(use, 1, &b))
        return false;
    *use.value = qfs_keys_agree(a, b);
    return true;
}

/* How much of a normal distribution lies below so many standard deviations. */
static double normal_share(double deviations)
{
    return erfc(-deviations / G_SQRT2) / 2;
}

/* The reverse, by halving. */
static double normal_quantile(double share)
{
    double deviations = 0;

    for (int halvings = 0; halvings < DBL_MANT_DIG; halvings++)
        deviations += ldexp(normal_share(deviations) < share ? 8 : -8, -halvings);
    return share > 0 ? deviations : -INFINITY;
}

static const struct {
    const char *name;
    bool (*call)(struct use use);
    double (*of_number)(double number);
} functions[] = {
    /* (KEY[, DEFAULT]): a positive number. One that is missing or 0 gives the default, or fails. */
    {"count", call_count},
    {"real", call_real},
    /* (KEY, DEFAULT): the default is only for a key that is missing. */
    {"number", call_number},
    {"flag", call_flag},
    {"item", call_item},       /* (KEY, INDEX[, DEFAULT]): of a list; a lone number is every item */
    {"length", call_length},   /* (KEY): 0 unless it is a list */
    {"says", call_says},       /* (KEY, TEXT) */
    {"has_key", call_has_key}, /* (KEY), which this does not account for */
    {"token", call_token},     /* (FIELD, DEFAULT): the id in a field, which is named in full */
    {"tokenizer_is", call_tokenizer_is}, /* (KIND) */
    {"by_ollama", call_by_ollama},       /* (): whether its converter wrote the file */

    {"has", call_has},   /* (TENSOR) */
    {"size", call_size}, /* (TENSOR, AXIS), with axis 0 the innermost; 0 if it is missing */
    {"run", call_run},   /* (TENSOR, FIRST, VALUE): how many in a row, from FIRST on, are VALUE */
    {"setting", call_setting}, /* (NAME, DEFAULT): what the config has by now */

    {"at", call_at}, /* (LAYER, FORMULA) */
    /* (FORMULA), over all layers. */
    {"all", call_all},
    {"sum", call_sum},
    {"first", call_first}, /* the first layer in which it holds, or the number of layers */
    {"same", call_same},   /* its one value other than 0 */

    {"guess", call_guess}, /* (FORMULA): a default, for what no key records */
    {"near", call_near},   /* (A, B): equal, but for the rounding of f32 */
    {"floor", .of_number = floor},
    {"round", .of_number = round},
    {"sqrt", .of_number = sqrt},
    {"log", .of_number = log},
    {"normal_share", .of_number = normal_share},
    {"normal_quantile", .of_number = normal_quantile},
};

bool qfs_name_mapper_call(struct qfs_name_mapper *mapper, const struct qfs_call *call,
                          double *value, GError **error)
{
    struct use use = {mapper, call->arguments, value, error};

    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        if (!g_str_equal(functions[i].name, call->name))
            continue;
        if (functions[i].call)
            return functions[i].call(use);
        if (!argument(use, 0, value))
            return false;
        *value = functions[i].of_number(*value);
        return true;
    }
    g_error("formulas have no function called \"%s\"", call->name);
}
