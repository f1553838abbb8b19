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
} extensions[] = {
    {".safetensors", QFS_SAFETENSORS}, {".sft", QFS_SAFETENSORS}, {".gguf", QFS_GGUF}};

static void parse_part(const char *file, struct qfs_model_name *name)
{
    if (name->extension_at <= PART_LENGTH)
        return;

    const char *suffix = file + name->extension_at - PART_LENGTH;

    if (fnmatch("-" NUMBER "-of-" NUMBER ".*", suffix, FNM_CASEFOLD) != 0)
        return;

    unsigned long part = strtoul(suffix + 1, NULL, 10);
    unsigned long parts = strtoul(suffix + PART_LENGTH - NUMBER_LENGTH, NULL, 10);

    if (part >= 1 && part <= parts) {
        name->stem_length -= PART_LENGTH;
        name->parts = (unsigned)parts;
    }
}

bool qfs_model_name_parse(const char *file, struct qfs_model_name *name)
{
    const char *dot = strrchr(file, '.');

    /* macOS leaves a "._" file of attributes beside each file that it copies. */
    if (!dot || dot == file || g_str_has_prefix(file, "._"))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(extensions); i++) {
        if (g_ascii_strcasecmp(dot, extensions[i].extension) == 0) {
            size_t length = (size_t)(dot - file);

            *name = (struct qfs_model_name){extensions[i].kind, length, length, 0};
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
