#include "codec/base/text.h"

#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>
#include <xxhash.h>

gboolean qfs_text_is_printable(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);

    /* Format characters include those that reverse the direction of what follows. */
    return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT &&
           type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *qfs_text_printable(const char *text)
{
    GString *shown = g_string_new(NULL);

    while (*text) {
        gunichar character = g_utf8_get_char_validated(text, -1);

        if (g_unichar_validate(character) && qfs_text_is_printable(character)) {
            g_string_append_unichar(shown, character);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(shown, "\\x%02x", (unsigned char)*text++);
        }
    }
    return g_string_free(shown, FALSE);
}

void qfs_text_append_json(GString *json, const char *text)
{
    qfs_text_append_json_len(json, text, strlen(text));
}

static bool needs_escape(unsigned char c)
{
    return c < ' ' || c == '"' || c == '\\';
}

void qfs_text_append_json_len(GString *json, const char *text, size_t size)
{
    static const char hex[] = "0123456789abcdef";
    size_t start = json->len;
    size_t escapes = 0;

    for (size_t i = 0; i < size; i++)
        escapes += needs_escape((unsigned char)text[i]);

    char *at = g_string_set_size(json, start + size + 5 * escapes + 2)->str + start;

    *at++ = '"';
    for (size_t i = 0; i < size; i++) {
        unsigned char c = (unsigned char)text[i];

        if (needs_escape(c))
            at = mempcpy(at, (char[]){'\\', 'u', '0', '0', hex[c / 16], hex[c % 16]}, 6);
        else
            *at++ = text[i];
    }
    *at = '"';
}

char *qfs_text_strip_suffix(const char *text, const char *const *suffixes)
{
    for (; *suffixes; suffixes++) {
        if (g_str_has_suffix(text, *suffixes))
            return g_strndup(text, strlen(text) - strlen(*suffixes));
    }
    return NULL;
}

static guint hash(const char *text, size_t size)
{
    /* The address of the kernel's random bytes differs from one process to the next. */
    return (guint)XXH3_64bits_withSeed(text, size, getauxval(AT_RANDOM));
}

guint qfs_text_hash(gconstpointer text)
{
    return hash(text, strlen(text));
}

guint qfs_text_hash_string(gconstpointer string)
{
    return hash(((const GString *)string)->str, ((const GString *)string)->len);
}

bool qfs_text_matches(const char *text, const char *const *globs)
{
    for (; globs && *globs; globs++) {
        if (fnmatch(*globs, text, 0) == 0)
            return true;
    }
    return false;
}

void qfs_text_free_string(void *string)
{
    g_string_free(string, TRUE);
}
