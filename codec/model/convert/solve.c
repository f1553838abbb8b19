/*
 * Finds the keys that make the formulas of the settings come to what the config says. A formula is
 * watched for the keys that it asks for, and each that is missing is tried in turn. What this
 * cannot find is in key_rows.c, and check.c sees whether all of it came out right.
 */
#include "codec/model/convert/converter.h"

#include "codec/model/convert/given.h"
#include "codec/model/layout/pattern.h"

#include <math.h>

/* Only Ollama writes these, or they stand for what is left out. llama.cpp would not heed them. */
static const char never_written[] =
    "nextn_predict_layers query_pre_attn_scalar norm_top_k_prob head_dim rope.freq_base_local "
    "altup.correct_scale swiglu_clamp_exp pooling_type";

static const struct qfs_setting *find_setting(const struct qfs_architecture *row, const char *key)
{
    const struct qfs_setting *found = NULL;

    for (const struct qfs_setting *const *group = row->settings; *group; group++) {
        for (const struct qfs_setting *setting = *group; setting->key; setting++)
            found = g_str_equal(setting->key, key) ? setting : found;
    }
    return found;
}

/*
 * given(SETTING[, DEFAULT]): what the config has, as the formula of that setting would give it for
 * the layer at hand. given_item(SETTING, INDEX) is a number in a list.
 */
static bool call_given(struct qfs_converter *converter, const struct qfs_call *call, double *value,
                       GError **error)
{
    struct qfs_name_mapper *mapper = &converter->mapper;
    const char *key = call->arguments[0];
    const struct qfs_setting *setting = find_setting(mapper->architecture, key);
    bool is_item = g_str_equal(call->name, "given_item");
    struct qfs_setting plain = {key, REAL, .form = is_item ? LIST : SINGLE};
    uint64_t index = mapper->layer;

    mapper->used_layer = true;
    if (is_item && !qfs_name_mapper_count(mapper, call->arguments[1], &index, error))
        return false;
    if (qfs_given_target(converter->given, setting && !is_item ? setting : &plain, index, value))
        return true;
    if (call->arguments[1 + is_item])
        return qfs_name_mapper_number(mapper, call->arguments[1 + is_item], value, error);
    return qfs_fail(error, "its config gives no usable %s", key);
}

bool qfs_converter_call(struct qfs_name_mapper *mapper, const struct qfs_call *call, double *value,
                        GError **error)
{
    struct qfs_converter *converter = (struct qfs_converter *)mapper;

    if (g_str_has_prefix(call->name, "given"))
        return call_given(converter, call, value, error);
    if (converter->asked && qfs_words_include("count real number flag item", call->name) &&
        !qfs_words_include(never_written, call->arguments[0]))
        g_ptr_array_add(converter->asked,
                        g_strdupv((char *[]){call->name, call->arguments[0], NULL}));
    return qfs_name_mapper_call(mapper, call, value, error);
}

struct equation {
    const struct qfs_setting *setting;
    bool may_slope;
    double target;
    const char *key;
    enum qfs_gguf_type type;
};

/* NaN if it cannot be worked out. */
static double value_with(struct qfs_converter *converter, const struct equation *equation,
                         double number)
{
    double value;

    return qfs_converter_set(converter, equation->key, equation->type, number, NULL) &&
                   qfs_name_mapper_number(&converter->mapper, equation->setting->text, &value, NULL)
               ? value
               : NAN;
}

/* Leaves the key set if the formula is that key, or else a straight line in it. */
static bool solve_for(struct qfs_converter *converter, const struct equation *equation)
{
    double target = equation->target;
    double other = equation->type == QFS_GGUF_BOOL ? target == 0 : 2 * target + 1;
    double at_other = value_with(converter, equation, other);
    double at_target = value_with(converter, equation, target);

    if (qfs_keys_agree(at_other, other) && qfs_keys_agree(at_target, target))
        return true;

    double solution = target + (target - at_target) * (other - target) / (at_other - at_target);

    if (equation->may_slope && equation->type == QFS_GGUF_U32 &&
        value_with(converter, equation, round(solution)) == target)
        return true;
    qfs_converter_unset(converter, equation->key);
    return false;
}

static enum qfs_gguf_type type_of(const char *function, enum qfs_setting_kind kind)
{
    if (g_str_equal(function, "flag"))
        return QFS_GGUF_BOOL;
    if (g_str_equal(function, "count"))
        return QFS_GGUF_U32;
    return g_str_equal(function, "real") || kind == REAL || kind == REAL_OR_NULL ? QFS_GGUF_F32
                                                                                 : QFS_GGUF_U32;
}

static void solve(struct qfs_converter *converter, const struct qfs_setting *setting,
                  bool may_slope)
{
    g_autoptr(GPtrArray) asked = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    struct equation equation = {setting, may_slope};
    double value = NAN;
    bool holds;

    if (setting->kind < COUNT || setting->form != SINGLE ||
        !qfs_given_target(converter->given, setting, 0, &equation.target) ||
        !qfs_name_mapper_holds(&converter->mapper, setting->when, &holds, NULL) || !holds)
        return;
    qfs_name_mapper_forget(&converter->mapper);
    converter->asked = asked;

    bool has_value = qfs_name_mapper_number(&converter->mapper, setting->text, &value, NULL);

    converter->asked = NULL;
    /* A guess decides no key that has a value without it. */
    if (has_value && g_str_has_prefix(setting->text, "guess("))
        return;
    for (guint i = 0; i < asked->len; i++) {
        char **call = asked->pdata[i];

        /* To these two, a 0 is no key. */
        if (value == 0 && equation.target == 0 && qfs_words_include("count real", call[0]))
            continue;
        equation.key = call[1];
        equation.type = type_of(call[0], setting->kind);
        if (!qfs_keys_has(&converter->keys, equation.key) &&
            (setting->kind != FLAG || equation.type == QFS_GGUF_BOOL) &&
            solve_for(converter, &equation))
            return;
    }
}

static void solve_each(struct qfs_converter *converter, bool may_slope)
{
    const struct qfs_architecture *row = converter->mapper.architecture;

    for (const struct qfs_setting *const *group = row->settings; *group; group++) {
        for (const struct qfs_setting *setting = *group; setting->key; setting++) {
            if (find_setting(row, setting->key) == setting)
                solve(converter, setting, may_slope);
        }
    }
}

/* A key that one setting simply states must be found before another bends it to its own ends. */
void qfs_converter_solve_settings(struct qfs_converter *converter)
{
    solve_each(converter, false);
    solve_each(converter, true);
}
