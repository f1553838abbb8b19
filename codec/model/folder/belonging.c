#include "codec/model/folder/belonging.h"

#include "codec/model/files/name.h"
#include "codec/model/files/side_file.h"
#include "codec/model/quantization/quantization.h"

#include <fnmatch.h>
#include <string.h>

enum {
    /* Larger JSON is a vocabulary or data, whose keys may be any word. */
    SETTINGS_BYTES_MAX = 4 << 20,
};

static const char *const never[] = {".*",     "*.incomplete", "*.aria2",
                                    "*.part", "*.crdownload", NULL};
static const char *const weights[] = {
    "*.safetensors*", "*.sft",     "*.gguf*", "*.bin", "*.pt",         "*.pth", "*.ckpt",
    "*.h5",           "*.msgpack", "*.onnx*", "*.ot",  "*.index.json", NULL};
/* Heads and voices that a model's own code loads, and that its main weights do not have. */
static const char *const extra_weights[] = {"*_linear.pt", "spk*.pt", "voice*.pt", "speaker*.pt*",
                                            NULL};
static const char *const adapter[] = {QFS_ADAPTER_STEM ".safetensors", QFS_ADAPTER_STEM ".bin",
                                      NULL};
static const char *const other_forms[] = {
    "onnx*",        "openvino*", "coreml", "metal", "original",
    "checkpoint-*", "*-bf16",    "*-f16",  "*-f32", NULL};
static const char *const vocabularies[] = {"*vocab*", "tokenizer.json", "added_tokens.json",
                                           "tekken.json", NULL};

/* Each of these names tells its loaders what the file is. */
static const char *const stems[] = {QFS_ADAPTER_STEM, QFS_DIFFUSERS_STEM, "consolidated",
                                    "open_clip_model", "pytorch_lora_weights"};

static bool matches(const char *name, const char *const *globs)
{
    while (*globs && fnmatch(*globs, name, FNM_CASEFOLD) != 0)
        globs++;
    return *globs != NULL;
}

bool qfs_belonging_includes(unsigned kinds, const char *path, bool is_folder)
{
    const char *slash = strrchr(path, '/');

    if (matches(slash ? slash + 1 : path, never))
        return false;
    if (slash || is_folder)
        return (kinds & QFS_WITH_SUBFOLDERS) && (slash || !matches(path, other_forms));
    if (g_str_equal(path, "config.json"))
        return kinds & QFS_WITH_CONFIG;
    if (matches(path, adapter))
        return kinds & QFS_WITH_ADAPTER;
    return (kinds & QFS_WITH_SIDE_FILES) && !qfs_quantization_owns_file(path) &&
           (!matches(path, weights) || matches(path, extra_weights));
}

bool qfs_belonging_may_change(const char *name)
{
    static const char *const documents[] = {"*.json", "*.jinja", "*.model", "*.txt", NULL};

    return matches(name, documents) || qfs_quantization_owns_file(name) ||
           qfs_model_name_parse(name, &(struct qfs_model_name){0});
}

/* A subfolder's weights are passed on as they are, so its settings must be too. */
bool qfs_belonging_may_announce(const char *path, uint64_t size)
{
    return size <= SETTINGS_BYTES_MAX &&
           fnmatch("*.json", path, FNM_CASEFOLD | FNM_PATHNAME) == 0 &&
           !matches(path, vocabularies);
}

bool qfs_belonging_clean(struct qfs_sources *sources, const char *name, GString **text,
                         GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(cJSON) json = NULL;

    *text = NULL;
    /* One that is not a JSON object, or may not be read, is the concern of its readers. */
    if (!qfs_side_file_json(sources, name, &json, &failure))
        return failure->code == QFS_EINVALID || failure->code == EACCES ||
               qfs_fail_as(error, failure->code, "%s", failure->message);
    if (json && qfs_quantization_strip(json)) {
        g_autofree char *printed = cJSON_Print(json);

        *text = g_string_append_c(g_string_new(printed), '\n');
    }
    return qfs_sources_check_lookups(sources, error);
}

const char *qfs_belonging_weights_stem(const char *file, const cJSON *config)
{
    for (size_t i = 0; i < G_N_ELEMENTS(stems); i++) {
        if (g_ascii_strncasecmp(file, stems[i], strlen(stems[i])) == 0)
            return stems[i];
    }
    return qfs_json_get(config, "_diffusers_version") ? QFS_DIFFUSERS_STEM : "model";
}
