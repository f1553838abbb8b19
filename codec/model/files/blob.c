#include "codec/model/files/blob.h"

#include <string.h>

#define PREFIX "sha256-"

enum {
    DIGITS = 64,
};

bool qfs_blob_is_name(const char *file)
{
    return g_str_has_prefix(file, PREFIX) && strlen(file) == strlen(PREFIX) + DIGITS &&
           strspn(file + strlen(PREFIX), "0123456789abcdefABCDEF") == DIGITS;
}

bool qfs_blob_or_model_name_parse(const char *file, struct qfs_model_name *name)
{
    size_t length = strlen(file);

    if (!qfs_blob_is_name(file))
        return qfs_model_name_parse(file, name);
    *name =
        (struct qfs_model_name){&qfs_gguf, length, .variant_at = length, .extension_at = length};
    return true;
}
