#include "codec/model/name.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define NUMBER "[0-9][0-9][0-9][0-9][0-9]"

enum {
    NUMBER_LENGTH = 5,
    PART_LENGTH = sizeof "-00001-of-00002" - 1,
};

static const struct {
    const char *extension;
    enum qfs_container_kind kind;
} extensions[] = {{".safetensors", QFS_SAFETENSORS},
                  {".sft", QFS_SAFETENSORS},
                  {".gguf", QFS_GGUF},
                  {".safetensors" QFS_INDEX_SUFFIX, QFS_SAFETENSORS}};

static void parse_part(const char *file, struct qfs_model_name *name)
{
    if (name->extension_at <= PART_LENGTH)
        return;

    const char *suffix = file + name->extension_at - PART_LENGTH;

    if (fnmatch("-" NUMBER "-of-" NUMBER ".*", suffix, FNM_CASEFOLD) != 0)
        return;

    unsigned long part = strtoul(suffix + 1, NULL, 10);
    unsigned long parts = strtoul(suffix + PART_LENGTH - NUMBER_LENGTH, NULL, 10);

    if (parts >= 1 && part <= parts) {
        name->stem_length -= PART_LENGTH;
        name->parts = (unsigned)parts;
    }
}

bool qfs_model_name_parse(const char *file, struct qfs_model_name *name)
{
    size_t length = strlen(file);

    /* macOS leaves a "._" file of attributes beside each file that it copies. */
    if (g_str_has_prefix(file, "._"))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(extensions); i++) {
        const char *extension = extensions[i].extension;
        size_t dot = length - MIN(length, strlen(extension));

        if (dot > 0 && g_ascii_strcasecmp(file + dot, extension) == 0) {
            *name = (struct qfs_model_name){extensions[i].kind, dot, dot, 0,
                                            g_str_has_suffix(extension, QFS_INDEX_SUFFIX)};
            if (!name->is_index)
                parse_part(file, name);
            return true;
        }
    }
    return false;
}

char *qfs_model_name_part(const char *file, const struct qfs_model_name *name, unsigned part)
{
    if (name->parts == 0)
        return g_strdup(file);
    return g_strdup_printf("%.*s-%05u%s", (int)name->stem_length, file, part,
                           file + name->stem_length + 1 + NUMBER_LENGTH);
}

char *qfs_model_name_family(const char *file)
{
    char *family = g_strdup(file);
    struct qfs_model_name parsed;

    while (qfs_model_name_parse(family, &parsed))
        family[parsed.stem_length] = '\0';
    return family;
}
