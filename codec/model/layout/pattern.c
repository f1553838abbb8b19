#include "codec/model/layout/pattern.h"

#include <inttypes.h>
#include <string.h>

/* Matches as far as the pattern's '*' or its end, and moves both there. */
static bool match_start(const char **pattern, const char **name, struct qfs_capture *capture)
{
    const char *at = *name;

    for (; **pattern && **pattern != '*'; (*pattern)++) {
        if (**pattern == '?') {
            capture->word = (struct qfs_capture_text){at, strcspn(at, ".")};
            at += capture->word.length;
        } else if (**pattern == '#' && g_ascii_isdigit(*at)) {
            capture->number = g_ascii_strtoull(at, (char **)&at, 10);
        } else if (**pattern == '#' || **pattern != *at++) {
            return false;
        }
    }
    *name = at;
    return true;
}

bool qfs_pattern_matches(const char *pattern, const char *name, struct qfs_capture *capture)
{
    *capture = (struct qfs_capture){.text.start = "", .word.start = ""};
    if (!match_start(&pattern, &name, capture))
        return false;
    if (!*pattern++)
        return !*name;

    /* What follows a '*' is never a wildcard, so only the places that have it need be tried. */
    for (const char *end = strchr(name, *pattern); end; end = strchr(end + 1, *pattern)) {
        const char *rest = pattern;
        const char *at = end;

        if (match_start(&rest, &at, capture) && !*at) {
            capture->text = (struct qfs_capture_text){name, (size_t)(end - name)};
            return true;
        }
    }
    return false;
}

char *qfs_pattern_fill(const char *pattern, const struct qfs_capture *capture, uint64_t number)
{
    GString *name = g_string_new(NULL);

    for (; *pattern; pattern++) {
        const struct qfs_capture_text *text = *pattern == '*' ? &capture->text : &capture->word;

        if (*pattern == '*' || *pattern == '?')
            g_string_append_len(name, text->start, (gssize)text->length);
        else if (*pattern == '#')
            g_string_append_printf(name, "%" PRIu64, number);
        else
            g_string_append_c(name, *pattern);
    }
    return g_string_free(name, FALSE);
}

static int compare_texts(struct qfs_capture_text a, struct qfs_capture_text b)
{
    if (a.length != b.length)
        return a.length < b.length ? -1 : 1;
    return memcmp(a.start, b.start, a.length);
}

int qfs_capture_compare(const struct qfs_capture *a, const struct qfs_capture *b)
{
    int order = compare_texts(a->text, b->text);

    return order ? order : compare_texts(a->word, b->word);
}

bool qfs_words_include(const char *words, const char *word)
{
    while (word && *words) {
        size_t length = strcspn(words, " ");

        if (strncmp(words, word, length) == 0 && !word[length])
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}
