#include "codec/base/json.h"

#include "codec/base/limits.h"
#include "codec/base/parse_budget.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

/* Starts a string that stands for a number. No valid UTF-8 has this byte. */
#define NUMBER_MARK '\xff'
#define SPACE " \t\r\n"

enum {
    VALUE_BYTES = 150, /* what cJSON takes for each value, with its key */
};

/* cJSON drops whatever it has no memory for, and calls a text malformed. GLib aborts instead. */
__attribute__((constructor)) static void allocate_with_glib(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){g_malloc, g_free});
}

/* `escape` follows a backslash. cJSON also takes \u without four hex digits for a NUL. */
static bool is_nul_escape(const char *escape)
{
    int digits = 0;

    if (*escape != 'u')
        return false;
    while (digits < 4 && g_ascii_isxdigit(escape[1 + digits]))
        digits++;
    return digits < 4 || strncmp(escape, "u0000", 5) == 0;
}

/* Skips from a string's opening quote to just past its end, noting an escaped NUL. */
static const char *skip_string(const char *at, bool *has_nul)
{
    for (at++; *at && *at != '"'; at++) {
        if (*at == '\\' && at[1]) {
            at++;
            *has_nul |= is_nul_escape(at);
        }
    }
    return *at ? at + 1 : at;
}

struct census {
    size_t values;
    size_t commas;         /* between the members of the outermost object */
    size_t largest_member; /* the most values in one member of the outermost object */
};

/* cJSON would take a hundred bytes for each value, and cut a string short at a NUL. */
static bool check_text(const char *text, size_t size, size_t values_max, struct census *census,
                       GError **error)
{
    size_t member_at = 0;
    long depth = 0;
    bool has_nul = false;

    *census = (struct census){0};
    if (!g_utf8_validate_len(text, size, NULL))
        return qfs_fail(error, "the JSON is not UTF-8 text");
    for (const char *at = text; *(at += strcspn(at, "\",[]{}"));) {
        char c = *at;

        at = c == '"' ? skip_string(at, &has_nul) : at + 1;
        census->values += c == ',' || c == '[' || c == '{';
        depth += (c == '[' || c == '{') - (c == ']' || c == '}');
        census->commas += depth == 1 && c == ',';
        member_at = depth == 1 ? census->values : member_at;
        census->largest_member = MAX(census->largest_member, census->values - member_at);
        if (depth > QFS_NESTING_MAX)
            return qfs_fail(error, "the JSON is nested deeper than the limit of %d",
                            QFS_NESTING_MAX);
        if (census->values > values_max)
            return qfs_fail(error, "the JSON has more values than the limit of %zu", values_max);
    }
    return !has_nul ||
           qfs_fail(error, "the JSON has a NUL character or a malformed escape in a string");
}

static bool check_whole(const char *text, size_t size, size_t values_max, GError **error)
{
    struct census census;

    if (!check_text(text, size, values_max, &census, error))
        return false;
    qfs_parse_budget_add(size + census.values * VALUE_BYTES);
    return true;
}

static bool fail_malformed(const char *text, const char *end, GError **error)
{
    size_t line = 1;

    for (const char *at = text; at < end; at++)
        line += *at == '\n';
    return qfs_fail(error, "the JSON is malformed or incomplete on line %zu", line);
}

static cJSON *parse_object(const char *text, size_t size, GError **error)
{
    const char *end = text;
    g_autoptr(cJSON) root = cJSON_ParseWithLengthOpts(text, size + 1, &end, true);

    if (root && !cJSON_IsObject(root))
        return qfs_null(qfs_fail(error, "the JSON is not an object"));
    return root ? g_steal_pointer(&root) : qfs_null(fail_malformed(text, end, error));
}

cJSON *qfs_json_parse(const char *text, size_t size, GError **error)
{
    return check_whole(text, size, QFS_JSON_VALUES_MAX, error) ? parse_object(text, size, error)
                                                               : NULL;
}

void qfs_json_replace_nul(char *text, const char *escape)
{
    static const char nul[] = "\\u0000";

    for (char *at = strchr(text, '\\'); at && at[1]; at = strchr(at + 2, '\\')) {
        if (strncmp(at, nul, sizeof nul - 1) == 0)
            memcpy(at, escape, sizeof nul - 1);
    }
}

/* Passes over `c`, if it comes next, and over the white space around it. */
static bool walk_past(struct qfs_json_walk *walk, char c)
{
    walk->at += strspn(walk->at, SPACE);
    if (*walk->at != c)
        return false;
    walk->at += 1 + strspn(walk->at + 1, SPACE);
    return true;
}

static cJSON *walk_value(struct qfs_json_walk *walk)
{
    return cJSON_ParseWithLengthOpts(walk->at, (size_t)(walk->end - walk->at) + 1, &walk->at,
                                     false);
}

bool qfs_json_walk_begin(struct qfs_json_walk *walk, const char *text, size_t size, GError **error)
{
    struct census census;

    *walk = (struct qfs_json_walk){text, text, text + size};
    if (!check_text(text, size, QFS_JSON_VALUES_MAX, &census, error))
        return false;
    if (census.largest_member > QFS_FIELDS_MAX)
        return qfs_fail(error, "an entry of the JSON has more values than the limit of %d",
                        QFS_FIELDS_MAX);
    walk->commas = census.commas;
    qfs_parse_budget_add(size + census.largest_member * VALUE_BYTES);
    if (walk_past(walk, '{'))
        return true;
    return *walk->at == '[' ? qfs_fail(error, "the JSON is not an object")
                            : fail_malformed(text, walk->at, error);
}

bool qfs_json_walk_next(struct qfs_json_walk *walk, cJSON **member, GError **error)
{
    *member = NULL;
    if (walk_past(walk, '}'))
        return walk->at == walk->end || fail_malformed(walk->text, walk->at, error);

    g_autoptr(cJSON) key = walk->count++ == 0 || walk_past(walk, ',') ? walk_value(walk) : NULL;

    *member = key && cJSON_IsString(key) && walk_past(walk, ':') ? walk_value(walk) : NULL;
    if (!*member)
        return fail_malformed(walk->text, walk->at, error);
    (*member)->string = g_steal_pointer(&key->valuestring);
    return true;
}

static GString *mark_numbers(const char *text)
{
    GString *marked = g_string_new(NULL);
    bool unused = false;

    while (*text) {
        char *number_end = (char *)text;
        const char *end = *text == '"' ? skip_string(text, &unused) : text + 1;

        if (strchr("-0123456789IN", *text))
            g_ascii_strtod(text, &number_end);

        /* Only a value is quoted: quoting a number that stands for a key would hide the error. */
        bool is_value = number_end > text && strchr(",]}", number_end[strspn(number_end, SPACE)]);

        end = MAX(end, number_end);
        if (is_value)
            g_string_append_c(g_string_append_c(marked, '"'), NUMBER_MARK);
        g_string_append_len(marked, text, end - text);
        if (is_value)
            g_string_append_c(marked, '"');
        text = end;
    }
    return marked;
}

static void restore_numbers(cJSON *item)
{
    for (; item; item = item->next) {
        restore_numbers(item->child);
        if (cJSON_IsString(item) && item->valuestring[0] == NUMBER_MARK) {
            memmove(item->valuestring, item->valuestring + 1, strlen(item->valuestring));
            item->valuedouble = g_ascii_strtod(item->valuestring, NULL);
            item->type = cJSON_Raw;
        }
    }
}

cJSON *qfs_json_parse_python(const char *text, size_t size, GError **error)
{
    if (!check_whole(text, size, QFS_SETTINGS_VALUES_MAX, error))
        return NULL;
    g_autoptr(GString) marked = mark_numbers(text);
    cJSON *root = parse_object(marked->str, marked->len, error);

    restore_numbers(root);
    return root;
}

cJSON *qfs_json_get(const cJSON *object, const char *key)
{
    cJSON *found = NULL;

    for (cJSON *item = cJSON_IsObject(object) ? object->child : NULL; item; item = item->next) {
        if (strcmp(item->string, key) == 0)
            found = item;
    }
    return found;
}

const char *qfs_json_string(const cJSON *item)
{
    return cJSON_IsString(item) ? item->valuestring : NULL;
}

bool qfs_json_number(const cJSON *item, double *number)
{
    if (!cJSON_IsNumber(item) && !cJSON_IsRaw(item))
        return false;
    *number = item->valuedouble;
    return true;
}

bool qfs_json_count(const cJSON *item, uint64_t *count)
{
    double number;

    if (!qfs_json_number(item, &number) || !(number >= 0 && number < 0x1p53))
        return false;
    *count = (uint64_t)number;
    return (double)*count == number;
}

bool qfs_json_flag(const cJSON *item, bool fallback)
{
    return cJSON_IsBool(item) ? cJSON_IsTrue(item) : fallback;
}

void qfs_json_add_text(cJSON *object, const char *key, const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;

    cJSON_AddItemToObject(object, key, valid ? cJSON_CreateString(valid) : cJSON_CreateNull());
}

void qfs_json_add_count(cJSON *object, const char *key, uint64_t count)
{
    g_autofree char *digits = g_strdup_printf("%" G_GUINT64_FORMAT, count);

    cJSON_AddRawToObject(object, key, digits)->valuedouble = (double)count;
}

void qfs_json_add_real(cJSON *object, const char *key, float number)
{
    g_autoptr(GString) digits = g_string_new(NULL);

    for (int precision = FLT_DIG;
         precision <= FLT_DECIMAL_DIG && (!digits->len || strtof(digits->str, NULL) != number);
         precision++)
        g_string_printf(digits, "%.*g", precision, (double)number);
    if (!strpbrk(digits->str, ".e"))
        g_string_append(digits, ".0");
    cJSON_AddRawToObject(object, key, digits->str)->valuedouble = number;
}
