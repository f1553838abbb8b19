#include "codec/model/tokenizer/write/pattern.h"

#include <stdbool.h>
#include <string.h>

enum {
    PATTERN_BYTES_MAX = 4096,
};

#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"

/* Each possessive repeat here is followed by what it cannot have taken, or cannot fail. */
static const struct {
    const char *other, *usual;
} synonyms[] = {
    {"'(?i:[sdmt]|ll|ve|re)", CONTRACTION},
    {"(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])", CONTRACTION},
    {"[^\\r\\n\\p{L}\\p{N}]?+\\p{L}+", "[^\\r\\n\\p{L}\\p{N}]?\\p{L}+"},
    {"]++[\\r\\n]*|", "]+[\\r\\n]*|"},
    {"|\\s*[\\r\\n]|", "|\\s*[\\r\\n]+|"},
};

struct range {
    gunichar first, last;
};

/* Takes one character, however it is spelled. Leaves an escape such as \s, and is false. */
static bool take_character(const char **at, gunichar *character)
{
    static const char letters[] = "rnt";
    static const char controls[] = "\r\n\t";
    bool is_escaped = **at == '\\';
    const char *from = *at + is_escaped;
    const char *letter = is_escaped && *from ? strchr(letters, *from) : NULL;

    if (is_escaped && *from == 'u' && strspn(from + 1, "0123456789abcdefABCDEF") >= 4) {
        *character = 0;
        for (int i = 1; i <= 4; i++)
            *character = *character << 4 | (gunichar)g_ascii_xdigit_value(from[i]);
        *at = from + 5;
        return true;
    }
    if (!*from || (is_escaped && !letter && g_ascii_isalnum(*from)))
        return false;
    *character = letter ? (gunichar)controls[letter - letters] : g_utf8_get_char(from);
    *at = g_utf8_next_char(from);
    return true;
}

/* Takes an escape that names a set, such as \s or \p{L}. NULL for any other. */
static char *take_named_set(const char **at)
{
    const char *start = *at;
    bool is_property = g_str_has_prefix(start, "\\p{") || g_str_has_prefix(start, "\\P{");
    const char *end = is_property ? strchr(start, '}') : start + 1;

    if (!end || (!is_property && (!*end || !strchr("sSdDwW", *end))))
        return NULL;
    *at = end + 1;
    return g_strndup(start, (size_t)(*at - start));
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;

    return (a->first > b->first) - (a->first < b->first);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void append_members(GString *key, GArray *ranges, GPtrArray *names)
{
    g_array_sort(ranges, compare_ranges);
    g_ptr_array_sort(names, compare_names);
    for (guint i = 0; i < ranges->len;) {
        struct range whole = g_array_index(ranges, struct range, i);

        for (; i < ranges->len && g_array_index(ranges, struct range, i).first <= whole.last + 1;
             i++)
            whole.last = MAX(whole.last, g_array_index(ranges, struct range, i).last);
        g_string_append_printf(key, "%x-%x,", whole.first, whole.last);
    }
    for (guint i = 0; i < names->len; i++)
        g_string_append(key, names->pdata[i]);
}

static bool take_member(const char **at, GArray *ranges, GPtrArray *names)
{
    struct range range;

    if (!take_character(at, &range.first)) {
        char *name = **at ? take_named_set(at) : NULL;

        if (name)
            g_ptr_array_add(names, name);
        return name != NULL;
    }
    range.last = range.first;
    if ((*at)[0] == '-' && (*at)[1] != ']') {
        ++*at;
        if (!take_character(at, &range.last) || range.last < range.first)
            return false;
    }
    g_array_append_val(ranges, range);
    return true;
}

/* Takes a class in brackets, and appends its members in order. Those of an inner class join in. */
static bool take_class(const char **at, GString *key)
{
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    bool is_negated = (*at)[1] == '^';

    g_string_append(key, is_negated ? "[^" : "[");
    *at += 1 + is_negated;
    for (int depth = 1; depth > 0;) {
        if (g_str_has_prefix(*at, "&&") || g_str_has_prefix(*at, "[^") ||
            g_str_has_prefix(*at, "[:"))
            return false;
        if (**at == '[' || **at == ']')
            depth += *(*at)++ == '[' ? 1 : -1;
        else if (!take_member(at, ranges, names))
            return false;
    }
    append_members(key, ranges, names);
    g_string_append_c(key, ']');
    return true;
}

char *qfs_pattern_key(const char *pattern)
{
    if (strlen(pattern) > PATTERN_BYTES_MAX)
        return NULL;

    g_autoptr(GString) usual = g_string_new(pattern);
    g_autoptr(GString) key = g_string_new(NULL);

    g_string_replace(usual, "\r", "\\r", 0);
    g_string_replace(usual, "\n", "\\n", 0);
    for (size_t i = 0; i < G_N_ELEMENTS(synonyms); i++)
        g_string_replace(usual, synonyms[i].other, synonyms[i].usual, 0);
    for (const char *at = usual->str; *at;) {
        int size = at[0] == '\\' && at[1] ? 2 : 1;

        if (*at != '[') {
            g_string_append_len(key, at, size);
            at += size;
        } else if (!take_class(&at, key)) {
            /* Such a pattern is only ever like one that is spelled the same. */
            return g_strconcat("[=", usual->str, NULL);
        }
    }
    return g_strdup(key->str);
}
