#include "codec/model/files/name.h"

#include <stdlib.h>
#include <string.h>

#define SEPARATORS "-_. "
#define DIGITS "0123456789"

enum {
    NUMBER_LENGTH_MAX = 9,
    GGUF_NUMBERS_LENGTH = sizeof "-00001-of-00002" - 1,
};

/* What publishers and split(1) add to the first piece. Only ".part1of" has more after it. */
static const char *const first_pieces[] = {"-split-a", ".split-a", ".part-a", ".partaa",
                                           ".part-aa", ".part1",   ".part01", ".001",
                                           ".a",       ".aa",      NULL};

static bool is_separator(char c)
{
    return c && strchr(SEPARATORS, c);
}

/* Takes `number` for that of a part if "of" and a count follow. */
static bool parse_numbers(const char *file, const char *number, struct qfs_model_name *name)
{
    size_t length = strspn(number, DIGITS);
    const char *of = number + length + is_separator(number[length]);

    if (g_ascii_strncasecmp(of, "of", 2) != 0)
        return false;

    const char *count = of + 2 + is_separator(of[2]);
    size_t count_length = strspn(count, DIGITS);
    size_t number_at = (size_t)(number - file);
    size_t stem_length = number_at - (number_at > 0 && is_separator(number[-1]));
    size_t variant_at = (size_t)(count - file) + count_length;
    unsigned long parts = strtoul(count, NULL, 10);

    if (count_length == 0 || MAX(length, count_length) > NUMBER_LENGTH_MAX || parts == 0 ||
        strtoul(number, NULL, 10) > parts || variant_at > name->extension_at)
        return false;
    if (!name->type->may_have_index &&
        (stem_length == 0 || stem_length + GGUF_NUMBERS_LENGTH != name->extension_at ||
         variant_at != name->extension_at))
        return false;
    *name = (struct qfs_model_name){name->type, stem_length,        number_at,      length,
                                    variant_at, name->extension_at, (unsigned)parts};
    return true;
}

/* Finds the "2-of-3" in the name of a part. If it has several, the last is taken. */
static void parse_part(const char *file, struct qfs_model_name *name)
{
    for (size_t at = name->extension_at; at-- > 0;) {
        if (g_ascii_isdigit(file[at]) && (at == 0 || !g_ascii_isdigit(file[at - 1])) &&
            parse_numbers(file, file + at, name))
            return;
    }
}

static bool ends_with(const char *file, size_t length, const char *ending)
{
    return length > strlen(ending) &&
           g_ascii_strncasecmp(file + length - strlen(ending), ending, strlen(ending)) == 0;
}

/* The length of the name without an ending that marks a first piece. */
static size_t length_of_whole(const char *file)
{
    size_t length = strlen(file);
    size_t count_at = length;

    while (count_at > 0 && g_ascii_isdigit(file[count_at - 1]))
        count_at--;
    if (count_at < length && ends_with(file, count_at, "of"))
        length = count_at - strlen("of");
    for (const char *const *ending = first_pieces; *ending; ending++) {
        if (ends_with(file, length, *ending))
            return length - strlen(*ending);
    }
    return strlen(file);
}

/* Whether the first `length` bytes of `file` end with an extension of `type`. */
static bool parse_extension(const char *file, size_t length, const struct qfs_container_type *type,
                            struct qfs_model_name *name)
{
    bool is_index = type->may_have_index && ends_with(file, length, QFS_INDEX_SUFFIX);
    size_t end = is_index ? length - strlen(QFS_INDEX_SUFFIX) : length;

    for (size_t i = 0; type->extensions[i] && (i == 0 || !is_index); i++) {
        if (!ends_with(file, end, type->extensions[i]))
            continue;

        size_t dot = end - strlen(type->extensions[i]);

        *name = (struct qfs_model_name){type,
                                        dot,
                                        .variant_at = dot,
                                        .extension_at = dot,
                                        .is_index = is_index,
                                        .piece_at = file[length] ? length : 0};
        return true;
    }
    return false;
}

bool qfs_model_name_parse(const char *file, struct qfs_model_name *name)
{
    size_t length = length_of_whole(file);

    /* macOS leaves a "._" file of attributes beside each file that it copies. */
    if (g_str_has_prefix(file, "._"))
        return false;
    for (size_t i = 0; qfs_container_types[i]; i++) {
        if (!parse_extension(file, length, qfs_container_types[i], name))
            continue;
        if (!name->is_index && !name->piece_at)
            parse_part(file, name);
        return !(name->is_index && name->piece_at);
    }
    return false;
}

char *qfs_model_name_label(const char *file, const struct qfs_model_name *name)
{
    return g_strdup_printf("%s%.*s%.*s", name->stem_length ? "" : "model", (int)name->stem_length,
                           file, (int)(name->extension_at - name->variant_at),
                           file + name->variant_at);
}

char *qfs_model_name_part(const char *file, const struct qfs_model_name *name, unsigned part,
                          bool is_padded)
{
    if (name->parts == 0)
        return g_strdup(file);
    return g_strdup_printf("%.*s%0*u%s", (int)name->number_at, file,
                           is_padded ? (int)name->number_length : 1, part,
                           file + name->number_at + name->number_length);
}

bool qfs_model_name_is_padded(const char *file, const struct qfs_model_name *name)
{
    return name->parts > 0 && file[name->number_at] == '0';
}

char *qfs_model_name_family(const char *file)
{
    char *family = g_strdup(file);
    struct qfs_model_name parsed;

    while (qfs_model_name_parse(family, &parsed)) {
        g_autofree char *longer = family;

        family = qfs_model_name_label(longer, &parsed);
    }
    return family;
}
