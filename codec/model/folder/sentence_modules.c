/* The spellings are those of sentence-transformers 2, which every later version and vLLM read. */
#include "codec/model/folder/sentence_modules.h"

#include "codec/base/parse_budget.h"
#include "codec/base/size.h"
#include "codec/model/document.h"
#include "codec/tensor/reworked.h"

#include <inttypes.h>
#include <string.h>

static const char *const modes[] = {
    [QFS_POOLING_MEAN] = "pooling_mode_mean_tokens",
    [QFS_POOLING_FIRST] = "pooling_mode_cls_token",
    [QFS_POOLING_LAST] = "pooling_mode_lasttoken",
};

/* Returns the module's folder, which lasts as long as the list. The first has the model's own. */
static const char *add_module(cJSON *modules, const char *kind)
{
    int index = cJSON_GetArraySize(modules);
    g_autofree char *name = g_strdup_printf("%d", index);
    g_autofree char *path = g_strconcat(name, "_", kind, NULL);
    g_autofree char *type = g_strconcat("sentence_transformers.models.", kind, NULL);
    cJSON *module = cJSON_CreateObject();

    cJSON_AddItemToArray(modules, module);
    qfs_json_add_count(module, "idx", (uint64_t)index);
    qfs_json_add_text(module, "name", name);
    qfs_json_add_text(module, "type", type);
    return cJSON_AddStringToObject(module, "path", index ? path : "")->valuestring;
}

static void add_config(GArray *documents, const char *folder, const cJSON *config)
{
    g_autofree char *name = g_strconcat(folder, "/config.json", NULL);

    qfs_documents_add_json(documents, name, config);
}

static void add_transformer(const struct qfs_pooling *pooling, cJSON *modules, GArray *documents)
{
    g_autoptr(cJSON) config = cJSON_CreateObject();

    add_module(modules, "Transformer");
    qfs_json_add_count(config, "max_seq_length", pooling->context);
    cJSON_AddFalseToObject(config, "do_lower_case");
    qfs_documents_add_json(documents, "sentence_bert_config.json", config);
}

static void add_pooling(const struct qfs_pooling *pooling, cJSON *modules, GArray *documents)
{
    g_autoptr(cJSON) config = cJSON_CreateObject();

    qfs_json_add_count(config, "word_embedding_dimension", pooling->width);
    for (unsigned mode = QFS_POOLING_MEAN; mode < G_N_ELEMENTS(modes); mode++)
        cJSON_AddBoolToObject(config, modes[mode], mode == pooling->mode);
    add_config(documents, add_module(modules, "Pooling"), config);
}

/* A safetensors file of one stored matrix, as F32. */
static GString *dense_weights(const struct qfs_tensor *matrix, GError **error)
{
    struct qfs_recipe recipe = matrix->recipes[0];
    uint64_t size = recipe.values * sizeof(float);
    g_autofree char *header =
        g_strdup_printf("{\"linear.weight\":{\"dtype\":\"F32\",\"shape\":[%" PRIu64 ",%" PRIu64
                        "],\"data_offsets\":[0,%" PRIu64 "]}}",
                        matrix->shape.dims[0], matrix->shape.dims[1], size);
    uint64_t padded = qfs_size_round_up(strlen(header), 8);
    uint64_t length = GUINT64_TO_LE(padded);
    g_autoptr(GString) file = g_string_new_len((const char *)&length, sizeof length);
    g_autoptr(GPtrArray) kept = NULL;

    qfs_parse_budget_add(size);
    g_string_append_printf(file, "%-*s", (int)padded, header);
    g_string_set_size(file, file->len + size);
    qfs_recipe_decode_first(&recipe, &kept);
    return qfs_span_read(recipe.operands, NULL, file->str + file->len - size, size,
                         recipe.first * sizeof(float), error)
               ? g_steal_pointer(&file)
               : NULL;
}

static bool add_dense(const struct qfs_tensor *matrix, cJSON *modules, GArray *documents,
                      GError **error)
{
    const char *folder = add_module(modules, "Dense");
    g_autofree char *name = g_strconcat(folder, "/model.safetensors", NULL);
    g_autoptr(cJSON) config = cJSON_CreateObject();
    GString *weights = dense_weights(matrix, error);

    if (!weights)
        return false;
    qfs_documents_add(documents, name, weights);
    qfs_json_add_count(config, "in_features", matrix->shape.dims[1]);
    qfs_json_add_count(config, "out_features", matrix->shape.dims[0]);
    cJSON_AddFalseToObject(config, "bias");
    qfs_json_add_text(config, "activation_function", "torch.nn.modules.linear.Identity");
    add_config(documents, folder, config);
    return true;
}

bool qfs_sentence_modules_add_documents(const struct qfs_pooling *pooling, GArray *documents,
                                        GError **error)
{
    if (pooling->mode == QFS_POOLING_NONE)
        return true;

    g_autoptr(cJSON) modules = cJSON_CreateArray();

    add_transformer(pooling, modules, documents);
    add_pooling(pooling, modules, documents);
    for (guint i = 0; i < pooling->dense->len; i++) {
        if (!add_dense(pooling->dense->pdata[i], modules, documents, error))
            return false;
    }
    /* GGUF does not say, and llama.cpp's programs normalize unless told not to. */
    add_module(modules, "Normalize");
    qfs_documents_add_json(documents, "modules.json", modules);
    return true;
}
