#include "codec/model/tokenizer/write/chat.h"

#include "codec/base/limits.h"
#include "codec/model/tokenizer/write/fields.h"

#include <string.h>

#define FOLDER "additional_chat_templates/"
#define ENDING ".jinja"
#define DEFAULT_FILE "chat_template" ENDING
#define DEFAULT_NAME "default"

static int compare_names(const void *left, const void *right, void *unused)
{
    return strcmp(left, right);
}

/* `templates` has the texts by their names, which become parts of keys. Takes over `name`. */
static void add(GTree *templates, char *name, const char *text)
{
    g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
    g_tree_insert(templates, name, g_strdup(text));
}

/* NULL if the file is no template's. */
static char *name_of_file(const char *file)
{
    if (g_str_equal(file, DEFAULT_FILE))
        return g_strdup(DEFAULT_NAME);
    if (!g_str_has_prefix(file, FOLDER) || !g_str_has_suffix(file, ENDING))
        return NULL;
    return g_strndup(file + strlen(FOLDER), strlen(file) - strlen(FOLDER ENDING));
}

static bool add_files(GTree *templates, const struct qfs_original *original, GError **error)
{
    for (guint i = 0; i < original->documents->len; i++) {
        const char *file = g_array_index(original->documents, struct qfs_document, i).name;
        g_autofree char *name = name_of_file(file);

        if (!name)
            continue;

        g_autoptr(GString) text = qfs_original_text(original, file, error);

        if (!text)
            return false;
        add(templates, g_steal_pointer(&name), text->str);
    }
    return true;
}

/* Settings have one text, a list of named ones, or an object of them. */
static void add_setting(GTree *templates, const cJSON *settings)
{
    const cJSON *setting = qfs_json_get(settings, "chat_template");
    const cJSON *item;

    if (cJSON_IsString(setting))
        add(templates, g_strdup(DEFAULT_NAME), setting->valuestring);
    cJSON_ArrayForEach(item, setting)
    {
        const char *name =
            item->string ? item->string : qfs_json_string(qfs_json_get(item, "name"));
        const char *text = qfs_json_string(item->string ? item : qfs_json_get(item, "template"));

        if (name && text)
            add(templates, g_strdup(name), text);
    }
}

/* As in transformers, files of their own take the place of the settings. The last is a processor's.
 */
static bool gather(GTree *templates, const struct qfs_original *original, GError **error)
{
    g_autoptr(cJSON) processor = NULL;

    if (!add_files(templates, original, error))
        return false;
    if (g_tree_nnodes(templates) == 0)
        add_setting(templates, original->settings);
    if (g_tree_nnodes(templates) == 0 &&
        !qfs_original_json(original, "chat_template.json", &processor, error))
        return false;
    add_setting(templates, processor);
    return true;
}

bool qfs_write_chat(struct qfs_container *draft, const struct qfs_original *original,
                    GError **error)
{
    g_autoptr(GTree) templates = g_tree_new_full(compare_names, NULL, g_free, g_free);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    size_t size = 0;

    if (!gather(templates, original, error))
        return false;
    for (GTreeNode *node = g_tree_node_first(templates); node; node = g_tree_node_next(node)) {
        char *name = g_tree_node_key(node);
        bool is_default = g_str_equal(name, DEFAULT_NAME);
        g_autofree char *key = g_strconcat(QFS_TEMPLATE_KEY, is_default ? NULL : ".", name, NULL);

        size += strlen(g_tree_node_value(node));
        if (size > QFS_GGUF_TEXT_BYTES_MAX || strlen(key) > QFS_NAME_BYTES_MAX ||
            names->len == QFS_CARRIED_FILES_MAX)
            return qfs_fail(error, "its chat templates are more or longer than the limits allow");
        qfs_gguf_set_text(draft, key, g_tree_node_value(node));
        if (!is_default)
            g_ptr_array_add(names, name);
    }
    if (names->len > 0)
        qfs_field_set_texts(draft, "tokenizer.chat_templates", names);
    return true;
}
