#include "codec/scheme/settings.h"

#include <string.h>

static bool is_choice(const char *text, size_t size, const char *choice, size_t length)
{
    bool has_any_start = choice[0] == '*';
    bool has_any_end = length > 1 && choice[length - 1] == '*';

    length -= has_any_start + has_any_end;
    if (size < length || (size > length && !has_any_start && !has_any_end))
        return false;
    for (size_t at = has_any_end ? 0 : size - length; at <= (has_any_start ? size - length : 0);
         at++) {
        if (g_ascii_strncasecmp(text + at, choice + has_any_start, length) == 0)
            return true;
    }
    return false;
}

bool qfs_is_one_of(const char *text, const char *choices)
{
    size_t size = text ? strlen(text) : 0;

    while (text && *choices) {
        const char *end = strchrnul(choices, '|');

        if (is_choice(text, size, choices, (size_t)(end - choices)))
            return true;
        choices = *end ? end + 1 : end;
    }
    return false;
}

bool qfs_announces(const struct qfs_announcement *announcement, const char *methods)
{
    return qfs_is_one_of(announcement->method, methods) ||
           qfs_is_one_of(announcement->also, methods);
}

const struct qfs_announcement *qfs_announcement_next(const struct qfs_quantization *quantization,
                                                     const struct qfs_announcement *last,
                                                     const char *methods)
{
    for (const struct qfs_announcement *next = last ? last + 1 : quantization->announcements;
         next < quantization->announcements + quantization->count; next++) {
        if (qfs_announces(next, methods))
            return next;
    }
    return NULL;
}

bool qfs_quantization_is(const struct qfs_quantization *quantization, const char *methods)
{
    return qfs_announcement_next(quantization, NULL, methods) != NULL;
}

bool qfs_header_announces(const struct qfs_quantization *quantization, const char *methods)
{
    QFS_EACH_ANNOUNCEMENT (announcement, quantization, methods) {
        if (announcement->is_in_header)
            return true;
    }
    return false;
}

const cJSON *qfs_setting(const struct qfs_announcement *announcement, const char *key)
{
    const cJSON *value = g_hash_table_lookup(announcement->by_key, key);

    return cJSON_IsNull(value) ? NULL : value;
}

const char *qfs_setting_text(const struct qfs_announcement *announcement, const char *key)
{
    return qfs_json_string(qfs_setting(announcement, key));
}

const char *qfs_setting_spelling(const cJSON *value)
{
    if (cJSON_IsBool(value))
        return cJSON_IsTrue(value) ? "true" : "false";
    return value ? value->valuestring : NULL;
}

bool qfs_setting_is_off(const cJSON *value)
{
    const char *text = qfs_setting_spelling(value);
    double number;

    if (qfs_json_number(value, &number))
        return number == 0;
    if (text)
        return !*text || qfs_is_one_of(text, "false|none|null|no|off|disabled|identity|0|{}|[]");
    if (cJSON_IsFalse(qfs_json_get(value, "enabled")) ||
        cJSON_IsFalse(qfs_json_get(value, "enable")))
        return true;
    for (const cJSON *member = value ? value->child : NULL; member; member = member->next) {
        /* In a list, 0 may be the number of a layer. */
        if (!qfs_setting_is_off(member) || (!member->string && qfs_json_number(member, &number)))
            return false;
    }
    return true;
}

static void lower_keys(cJSON *json)
{
    for (cJSON *member = json->child; member; member = member->next) {
        for (char *at = member->string; at && *at; at++)
            *at = g_ascii_tolower(*at);
        lower_keys(member);
    }
}

void qfs_settings_normalize(cJSON *settings, const char *inner)
{
    lower_keys(settings);

    cJSON *object = inner ? qfs_json_get(settings, inner) : NULL;

    /* Appending to a list leaves an item its key. */
    while (object && cJSON_IsObject(object) && object->child)
        cJSON_AddItemToArray(settings, cJSON_DetachItemViaPointer(object, object->child));
}

void qfs_quantization_free(struct qfs_quantization *quantization)
{
    for (size_t i = 0; i < quantization->count; i++) {
        g_hash_table_unref(quantization->announcements[i].by_key);
        cJSON_Delete(quantization->announcements[i].settings);
    }
    g_clear_pointer(&quantization->side_scales, qfs_container_free);
    g_free(quantization);
}
