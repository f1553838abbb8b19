#include "codec/scheme/setting_check.h"

#include "codec/base/text.h"
#include "codec/scheme/setting_rules.h"

#include <string.h>

enum {
    REMEMBERED_MAX = 256,
};

/* Where the walk through an announcement has got to. */
struct position {
    const struct qfs_announcement *announcement;
    GHashTable *passed; /* the settings of single layers that have passed, as JSON */
    unsigned concerns;  /* the topics that count here */
    bool is_outermost;
    bool has_subject; /* the key above names the weights or their scales */
    bool has_names;   /* the keys here are names of layers */
};

static bool fail_setting(const struct position *at, const char *key, const cJSON *value,
                         GError **error)
{
    const char *text = qfs_setting_spelling(value);
    const char *quote = cJSON_IsString(value) ? "\"" : "";

    return qfs_fail(error,
                    "the setting \"%.200s\" in %s is %s%.200s%s, which is not supported and may "
                    "change the values",
                    key, at->announcement->place, quote, text ? text : "given", quote);
}

/* An innocent key may still have a value such as "hadamard". Names and prose do not count. */
static bool is_alarming(const cJSON *value, unsigned concerns)
{
    const char *text = qfs_json_string(value);

    if (!text || strpbrk(text, " ./"))
        return false;
    if (!(concerns & QFS_TOPIC_CERTAIN))
        return qfs_is_one_of(text, "*hadamard*|rotated|permuted");
    return qfs_topics_of(text, QFS_TOPIC_CERTAIN) ||
           qfs_is_one_of(text, "rotated|permuted|tiled|interleaved|transposed|*shuffled|hi_first|"
                               "high_first");
}

static bool is_empty(const cJSON *value)
{
    const char *text = qfs_setting_spelling(value);

    return text ? !*text : !value->child;
}

static unsigned narrow(unsigned concerns, unsigned topics)
{
    const unsigned of_the_function = QFS_TOPIC_TRANSFORM | QFS_TOPIC_BRANCH;

    if (topics & QFS_TOPIC_UNRELATED)
        return 0;
    if ((topics & QFS_TOPIC_ACTIVATION) && !(topics & QFS_TOPIC_WEIGHT))
        return concerns & of_the_function;
    return topics & QFS_TOPIC_REMARKS ? concerns & (of_the_function | QFS_TOPIC_CERTAIN) : concerns;
}

static bool is_of_concern(const struct position *at, unsigned topics, const cJSON *value)
{
    unsigned raised = topics & narrow(at->concerns, topics);
    bool is_form = (at->has_subject || (topics & QFS_TOPIC_SUBJECT)) &&
                   !qfs_setting_names_type(qfs_json_string(value));

    return (is_form ? raised : raised & ~(unsigned)QFS_TOPIC_FORM) && !qfs_setting_is_off(value);
}

/* MLX and HQQ list layers among their other settings. */
static bool is_layer_name(const struct position *at, const cJSON *member)
{
    return at->has_names || strchr(member->string, '.') ||
           (qfs_json_get(member, "group_size") &&
            (qfs_json_get(member, "bits") || qfs_json_get(member, "weight_quant_params")) &&
            !qfs_topics_of(member->string, QFS_TOPIC_CERTAIN));
}

static bool check_members(const struct position *at, const cJSON *object, GError **error);

static bool check_value(const struct position *at, const char *key, const cJSON *value,
                        bool has_words, GError **error)
{
    if (cJSON_IsObject(value))
        return check_members(at, value, error);
    for (const cJSON *item = value->child; item; item = item->next) {
        if (!check_value(at, key, item, has_words, error))
            return false;
    }
    return !has_words || !is_alarming(value, at->concerns) || fail_setting(at, key, value, error);
}

/* Tens of thousands of layers may be listed, with a few different settings among them. */
static bool check_layer(const struct position *at, const cJSON *layer, GError **error)
{
    if (!at->passed)
        return check_value(at, layer->string, layer, true, error);

    g_autofree char *text = cJSON_PrintUnformatted(layer);
    struct position inside = {at->announcement, .concerns = at->concerns};

    if (g_hash_table_contains(at->passed, text))
        return true;
    if (at->concerns == QFS_TOPICS_OF_CONCERN && g_hash_table_size(at->passed) < REMEMBERED_MAX)
        g_hash_table_add(at->passed, g_steal_pointer(&text));
    return check_value(&inside, layer->string, layer, true, error);
}

static bool check_member(const struct position *at, const cJSON *member, GError **error)
{
    const char *key = member->string;
    struct position inside = {at->announcement, at->passed, at->concerns};

    if (is_layer_name(at, member))
        return check_layer(&inside, member, error);

    unsigned topics = qfs_topics_of(key, QFS_TOPICS_ALL);

    inside.concerns = narrow(at->concerns, topics);

    const struct qfs_setting_rule *rule =
        inside.concerns == QFS_TOPICS_OF_CONCERN
            ? qfs_setting_rule_find(at->announcement, key, at->is_outermost)
            : NULL;

    if (rule && !rule->lists_layers)
        return !rule->values || is_empty(member) ||
               qfs_is_one_of(qfs_setting_spelling(member), rule->values) ||
               fail_setting(at, key, member, error);
    if (is_of_concern(at, topics, member))
        return fail_setting(at, key, member, error);
    if (!inside.concerns || (topics & inside.concerns & ~(unsigned)QFS_TOPIC_FORM))
        return true;
    inside.has_names = rule != NULL;
    inside.has_subject = topics & QFS_TOPIC_SUBJECT;
    return check_value(&inside, key, member, !(topics & QFS_TOPIC_NAMING), error);
}

static bool check_members(const struct position *at, const cJSON *object, GError **error)
{
    for (const cJSON *member = object->child; member; member = member->next) {
        if (!check_member(at, member, error))
            return false;
    }
    return true;
}

static bool check_announcement(const struct qfs_announcement *announcement, GError **error)
{
    g_autoptr(GHashTable) passed = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL);
    struct position start = {announcement, passed, QFS_TOPICS_OF_CONCERN, .is_outermost = true};

    return check_members(&start, announcement->settings, error);
}

/* Most of a header is the model's own, so fewer words count. JSON in it is checked elsewhere. */
static bool check_field(const char *key, const char *text, GError **error)
{
    const struct qfs_announcement header = {.place = "its metadata"};
    const cJSON value = {.type = cJSON_String, .valuestring = (char *)text};
    unsigned topics = qfs_topics_of(key, QFS_TOPICS_ALL);
    struct position at = {&header, .concerns = QFS_TOPIC_CERTAIN};

    if (text[0] == '{' && !(topics & QFS_TOPIC_CERTAIN))
        return true;
    if ((topics & QFS_TOPIC_SUBJECT) || qfs_is_one_of(key, "*quant*"))
        at.concerns |= QFS_TOPIC_TRANSFORM | QFS_TOPIC_LAYOUT | QFS_TOPIC_FORM;
    if (is_of_concern(&at, topics, &value))
        return fail_setting(&at, key, &value, error);
    at.concerns = narrow(at.concerns, topics);
    return !at.concerns || check_value(&at, key, &value, !(topics & QFS_TOPIC_NAMING), error);
}

static bool may_hold_codes(const struct qfs_container *container)
{
    for (guint i = 0; i < container->tensors->len; i++) {
        const struct qfs_dtype *type = ((struct qfs_stored *)container->tensors->pdata[i])->type;

        if (type->class != QFS_DTYPE_FLOAT && type->block_bytes < 8 && !qfs_dtype_is(type, "BOOL"))
            return true;
    }
    return false;
}

bool qfs_settings_check_model(const struct qfs_quantization *quantization,
                              const struct qfs_container *container, GError **error)
{
    for (size_t i = 0; i < quantization->count; i++) {
        if (!check_announcement(&quantization->announcements[i], error))
            return false;
    }

    /* In order, so that the same field is named every time. */
    g_autoptr(GList) keys =
        may_hold_codes(container)
            ? g_list_sort(g_hash_table_get_keys(container->metadata), (GCompareFunc)strcmp)
            : NULL;

    for (const GList *key = keys; key; key = key->next) {
        if (!check_field(key->data, g_hash_table_lookup(container->metadata, key->data), error))
            return false;
    }
    return true;
}

bool qfs_settings_check_layer(cJSON *settings, const char *method, const char *place,
                              GError **error)
{
    qfs_settings_normalize(settings, "params");
    return check_announcement(
        &(struct qfs_announcement){.method = method, .place = place, .settings = settings}, error);
}
