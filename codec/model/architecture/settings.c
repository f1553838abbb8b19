/* Writes what an architecture's tables say of config.json. */
#include "codec/model/architecture/name_mapper.h"

#include "codec/container/gguf_field.h"
#include "codec/model/tokenizer/token_ids.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Where a value goes. A list ignores the key. */
struct place {
    cJSON *parent;
    const char *key;
};

static bool write_real(const char *formula, double number, struct place place, GError **error)
{
    if (!(fabs(number) <= FLT_MAX))
        return qfs_fail(error, "its %s should be a number", formula);
    qfs_json_add_real(place.parent, place.key, (float)number);
    return true;
}

static bool write_choice(const struct qfs_setting *setting, uint64_t index, struct place place,
                         GError **error)
{
    g_auto(GStrv) words = g_strsplit(setting->words, " ", 0);

    if (index >= g_strv_length(words))
        return qfs_fail(error, "its %s is none of: %s", setting->key, setting->words);
    qfs_json_add_text(place.parent, place.key, words[index]);
    return true;
}

static bool write_formula(struct qfs_name_mapper *mapper, const struct qfs_setting *setting,
                          const char *formula, struct place place, GError **error)
{
    enum qfs_setting_kind kind = setting->kind;
    double number;
    uint64_t count;

    if (!qfs_name_mapper_number(mapper, formula, &number, error))
        return false;
    if (kind == FLAG)
        return cJSON_AddBoolToObject(place.parent, place.key, number != 0);
    if (number == 0 && (kind == COUNT_OR_NULL || kind == REAL_OR_NULL))
        return cJSON_AddNullToObject(place.parent, place.key);
    if (kind == REAL || kind == REAL_OR_NULL)
        return write_real(formula, number, place, error);
    if (!qfs_name_mapper_count(mapper, formula, &count, error))
        return false;
    if (kind == CHOICE)
        return write_choice(setting, count, place, error);
    qfs_json_add_count(place.parent, place.key, count);
    return true;
}

static bool write_list(struct qfs_name_mapper *mapper, const struct qfs_setting *setting,
                       cJSON *list, GError **error)
{
    g_auto(GStrv) formulas = qfs_formula_split(setting->text);

    for (char **formula = formulas; *formula; formula++) {
        if (!write_formula(mapper, setting, *formula, (struct place){list, ""}, error))
            return false;
    }
    return true;
}

static bool write_layers(struct qfs_name_mapper *mapper, const struct qfs_setting *setting,
                         cJSON *list, GError **error)
{
    bool is_picking = setting->form == LAYERS_WHERE;
    uint64_t layers;
    bool holds;

    if (!qfs_name_mapper_layers(mapper, "layers", &layers, error))
        return false;
    for (mapper->layer = 0; mapper->layer < layers; mapper->layer++) {
        if (!qfs_name_mapper_holds(mapper, is_picking ? setting->text : NULL, &holds, error) ||
            (holds && !write_formula(mapper, setting, is_picking ? "layer" : setting->text,
                                     (struct place){list, ""}, error)))
            return false;
    }
    mapper->layer = 0;
    return true;
}

static bool write_letters(struct qfs_name_mapper *mapper, const struct qfs_setting *setting,
                          struct place place, GError **error)
{
    g_autoptr(cJSON) words = cJSON_CreateArray();
    g_autoptr(GString) text = g_string_new(NULL);

    if (!write_layers(mapper, setting, words, error))
        return false;
    for (const cJSON *word = words->child; word; word = word->next)
        g_string_append(text, qfs_json_string(word));
    qfs_json_add_text(place.parent, place.key, text->str);
    return true;
}

/* Some converters wrote -1 for a token that the model does not have. */
static bool write_tokens(struct qfs_name_mapper *mapper, const struct qfs_setting *setting,
                         struct place place, GError **error)
{
    uint64_t vocabulary;

    if (!qfs_name_mapper_count(mapper, "vocabulary", &vocabulary, error))
        return false;
    if (setting->kind == END_TOKENS) {
        g_autoptr(GArray) ids = qfs_token_ids_of_ends(mapper->container, vocabulary, error);

        return ids && cJSON_AddItemToObject(place.parent, place.key, qfs_token_ids_json(ids, true));
    }

    uint64_t id = qfs_gguf_count(mapper->container, setting->text, UINT64_MAX);

    if (id < vocabulary)
        qfs_json_add_count(place.parent, place.key, id);
    else
        cJSON_AddNullToObject(place.parent, place.key);
    return true;
}

static bool write_labels(struct qfs_name_mapper *mapper, const struct qfs_setting *setting,
                         cJSON *labels, GError **error)
{
    g_autofree char *key = qfs_keys_take(mapper->keys, "classifier.output_labels");
    g_autoptr(GPtrArray) names = key ? qfs_gguf_strings(mapper->container, key, error) : NULL;
    uint64_t count;

    if ((key && !names) || !qfs_name_mapper_count(mapper, setting->text, &count, error))
        return false;
    if (count > QFS_LABELS_MAX)
        return qfs_fail(error, "it has more labels than the limit of %d", QFS_LABELS_MAX);
    if (names && names->len != count)
        return qfs_fail(error, "its \"%s\" does not name each output of its classifier", key);
    for (guint i = 0; i < count; i++) {
        g_autofree char *number = g_strdup_printf("%u", i);
        g_autofree char *name = names ? g_utf8_make_valid(((GString *)names->pdata[i])->str, -1)
                                      : g_strconcat("LABEL_", number, NULL);

        if (setting->kind == LABELS)
            qfs_json_add_text(labels, number, name);
        else
            qfs_json_add_count(labels, name, i);
    }
    return true;
}

/* Makes the objects on the way to a key, and takes away its old value. */
static struct place clear_place(cJSON *config, const char *path)
{
    struct place place = {config, path};

    for (const char *dot; (dot = strchr(place.key, '.')); place.key = dot + 1) {
        g_autofree char *name = g_strndup(place.key, (gsize)(dot - place.key));

        if (!cJSON_IsObject(qfs_json_get(place.parent, name))) {
            cJSON_DeleteItemFromObjectCaseSensitive(place.parent, name);
            cJSON_AddObjectToObject(place.parent, name);
        }
        place.parent = qfs_json_get(place.parent, name);
    }
    cJSON_DeleteItemFromObjectCaseSensitive(place.parent, place.key);
    return place;
}

static bool write_setting(struct qfs_name_mapper *mapper, const struct qfs_setting *setting,
                          GError **error)
{
    struct place place = clear_place(mapper->config, setting->key);

    if (setting->kind == LITERAL)
        return !setting->text || cJSON_AddRawToObject(place.parent, place.key, setting->text);
    if (setting->kind == WORD)
        return cJSON_AddStringToObject(place.parent, place.key, setting->text);
    if (setting->kind == TOKEN || setting->kind == END_TOKENS)
        return write_tokens(mapper, setting, place, error);
    if (setting->kind == LABELS || setting->kind == LABEL_IDS)
        return write_labels(mapper, setting, cJSON_AddObjectToObject(place.parent, place.key),
                            error);
    if (setting->form == SINGLE)
        return write_formula(mapper, setting, setting->text, place, error);
    if (setting->form == LETTERS)
        return write_letters(mapper, setting, place, error);

    cJSON *list = cJSON_AddArrayToObject(place.parent, place.key);

    return (setting->form == LIST ? write_list : write_layers)(mapper, setting, list, error);
}

static bool follow_setting(struct qfs_name_mapper *mapper, const struct qfs_setting *setting,
                           GError **error)
{
    bool holds;
    guint earlier;

    if (!qfs_name_mapper_holds(mapper, setting->when, &holds, error))
        return false;
    if (!holds)
        return true;
    mapper->used_default = false;
    if (!write_setting(mapper, setting, error))
        return false;
    if (g_ptr_array_find_with_equal_func(mapper->recorded, setting->key, g_str_equal, &earlier))
        g_ptr_array_remove_index(mapper->recorded, earlier);
    if (setting->kind >= COUNT && !mapper->used_default)
        g_ptr_array_add(mapper->recorded, g_strdup(setting->key));
    return true;
}

bool qfs_name_mapper_write_settings(struct qfs_name_mapper *mapper, GError **error)
{
    for (const struct qfs_setting *const *group = mapper->architecture->settings; *group; group++) {
        for (const struct qfs_setting *setting = *group; setting->key; setting++) {
            if (!follow_setting(mapper, setting, error))
                return false;
        }
    }
    return true;
}
