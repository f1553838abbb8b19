#include "codec/container/sniff.h"

#include <string.h>

#define WEB_PAGE \
    "the file is an HTML page, not a model; download the file itself, not the page that shows it"

static const struct {
    const char *start;
    const char *cause;
} impostors[] = {
    {"version https://git-lfs",
     "the file is a Git LFS pointer, not a model; fetch the model with `git lfs pull`"},
    {"<!doctype", WEB_PAGE},
    {"<html", WEB_PAGE},
    {"<head", WEB_PAGE},
    {"<?xml", "the file is an XML page, not a model; the download probably failed"},
    {"PK\x03\x04",
     "the file is a zip archive, as torch.save() writes; qfs reads safetensors and GGUF"},
};

bool qfs_sniff(const struct qfs_source *source, const struct qfs_container_type *type,
               const struct qfs_container_type *const *types, GError **error)
{
    static const char zeros[64];
    char start[sizeof zeros + 1] = {0};
    size_t size = (size_t)MIN(source->stat.st_size, (off_t)sizeof zeros);

    if (size == 0)
        return qfs_fail(error, "the file is empty; finish or repeat the download");
    if (!qfs_source_read(source, start, size, 0, error))
        return false;
    if (size == sizeof zeros && memcmp(start, zeros, size) == 0)
        return qfs_fail(error, "the file starts with zeros; finish or repeat the download");

    bool is_safetensors = start[7] == 0 && start[8] == '{';
    const char *text = start + strspn(start, "\xEF\xBB\xBF \t\r\n");

    for (size_t i = 0; i < G_N_ELEMENTS(impostors); i++) {
        if (!is_safetensors &&
            g_ascii_strncasecmp(text, impostors[i].start, strlen(impostors[i].start)) == 0)
            return qfs_fail(error, "%s", impostors[i].cause);
    }
    for (; *types; types++) {
        if (*types != type && (*types)->magic && g_str_has_prefix(start, (*types)->magic))
            return qfs_fail(error, "the file is %s, not %s; rename it to end in %s", (*types)->name,
                            type->name, (*types)->extensions[0]);
    }
    if (type->magic && size >= strlen(type->magic) && !g_str_has_prefix(start, type->magic))
        return qfs_fail(error, "the file is not %s: it lacks the magic bytes at its start",
                        type->name);
    return true;
}
