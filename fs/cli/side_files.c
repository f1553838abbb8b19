#include "fs/cli/side_files.h"

#include "codec/model/config.h"
#include "codec/model/side_file.h"

static const char *const names[] = {"generation_config.json",
                                    "tokenizer.json",
                                    "tokenizer_config.json",
                                    "special_tokens_map.json",
                                    "added_tokens.json",
                                    "tokenizer.model",
                                    "spiece.model",
                                    "vocab.json",
                                    "vocab.txt",
                                    "merges.txt",
                                    "chat_template.jinja",
                                    "chat_template.json",
                                    "preprocessor_config.json",
                                    "processor_config.json"};

GArray *qfs_side_files_read(struct qfs_opened *opened, GError **error)
{
    g_autoptr(GArray) documents = qfs_documents_new();
    g_autoptr(cJSON) config = NULL;

    if (opened->model->container->kind != QFS_SAFETENSORS)
        return g_steal_pointer(&documents);
    if (!qfs_config_for_folder(opened->model, opened->sources, &config, error))
        return NULL;
    if (config)
        qfs_documents_add_json(documents, QFS_CONFIG_NAME, config);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (!qfs_sources_find(opened->sources, names[i]))
            continue;

        const struct qfs_source *source = qfs_sources_open(opened->sources, names[i], error);
        GString *text = source ? qfs_side_file_read(source, error) : NULL;

        if (!text)
            return NULL;
        qfs_documents_add(documents, names[i], text);
    }
    return g_steal_pointer(&documents);
}
