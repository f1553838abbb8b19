#include "codec/model/vision/join.h"

#include "codec/container/gguf_field.h"
#include "codec/model/architecture/architecture.h"
#include "codec/model/tokenizer/keys.h"
#include "codec/model/vision/processor.h"
#include "codec/model/vision/table.h"
#include "codec/scheme/settings.h"

#include <string.h>

/* Loaders read these of the whole model, and not of its text_config. */
static const char *const shared_settings[] = {"tie_word_embeddings", "pad_token_id", NULL};

static bool has_tensor(const struct qfs_model *projector, const char *name)
{
    for (guint i = 0; i < projector->tensors->len; i++) {
        if (g_str_equal(((const struct qfs_tensor *)projector->tensors->pdata[i])->name, name))
            return true;
    }
    return false;
}

static bool is_for(const struct qfs_joint *joint, const struct qfs_model *projector,
                   const char *type)
{
    return g_str_equal(type, joint->projector_type) &&
           (!joint->with || has_tensor(projector, joint->with));
}

/* The first for the model, and for a projector of this type unless those are NULL. */
static const struct qfs_joint *find_joint(const struct qfs_model *model,
                                          const struct qfs_model *projector, const char *type)
{
    for (const struct qfs_joint *const *list = qfs_joints; *list; list++) {
        for (const struct qfs_joint *joint = *list; joint->projector_type; joint++) {
            if (qfs_is_one_of(model->architecture, joint->texts) &&
                (!projector || is_for(joint, projector, type)))
                return joint;
        }
    }
    return NULL;
}

bool qfs_join_is_possible(const struct qfs_model *model)
{
    return model->architecture && find_joint(model, NULL, NULL);
}

static const struct qfs_joint *choose_joint(const struct qfs_model *model,
                                            const struct qfs_model *projector, GError **error)
{
    static const char mixed[] = "clip.vision.projector_type";
    const struct qfs_container *keys = projector->container;

    if (keys->first_source == model->container->first_source) {
        const struct qfs_joint *own = find_joint(model, projector, QFS_OWN_TOWER);

        return own ? own : qfs_null(qfs_fail(error, "qfs has no rows for it"));
    }

    g_autofree char *type =
        qfs_gguf_text(keys, qfs_gguf_has(keys, mixed) ? mixed : "clip.projector_type", error);
    const struct qfs_joint *joint = type ? find_joint(model, projector, type) : NULL;
    double width = 0;

    if (!type)
        return NULL;
    if (!joint)
        return qfs_null(qfs_fail(error, "its type \"%.100s\" is not known to go with %s", type,
                                 model->architecture));
    if (!qfs_json_number(qfs_json_get(model->config, "hidden_size"), &width) ||
        qfs_gguf_number(keys, "clip.vision.projection_dim", 0) != width)
        return qfs_null(qfs_fail(error, "it is for a model of another width"));
    return joint;
}

/* Its id, or else the number of tokens. */
static guint find_token(const GPtrArray *tokens, const char *text)
{
    g_autoptr(GString) sought = g_string_new(text);
    guint id = 0;

    while (id < tokens->len && !g_string_equal(tokens->pdata[id], sought))
        id++;
    return id;
}

static bool add_tokens(const struct qfs_model *model, struct qfs_model *projector,
                       const struct qfs_joint *joint, GError **error)
{
    g_autoptr(GPtrArray) tokens = qfs_gguf_strings(model->container, QFS_TOKENS_KEY, error);
    cJSON *roles = cJSON_AddObjectToObject(projector->processor, QFS_PROCESSOR_TOKENIZER);

    if (!tokens)
        return qfs_fail_in(error, "the model has no vocabulary: ");
    for (const struct qfs_joint_token *token = joint->tokens; token->text; token++) {
        guint id = find_token(tokens, token->text);

        if (id == tokens->len && !token->may_be_added)
            return qfs_fail(error, "the model lacks the token %s", token->text);
        if (token->key) {
            qfs_json_add_count(projector->config, token->key, id);
            g_ptr_array_add(projector->recorded, g_strdup(token->key));
        }
        if (token->role)
            qfs_json_add_text(roles, token->role, token->text);
    }
    return true;
}

static void set_class(cJSON *config, const char *model_type, const char *class_name)
{
    if (class_name)
        cJSON_ReplaceItemInObject(config, "architectures", cJSON_CreateStringArray(&class_name, 1));
    if (model_type)
        cJSON_ReplaceItemInObject(config, "model_type", cJSON_CreateString(model_type));
}

static void *copy_text(const void *text, void *unused)
{
    return g_strdup(text);
}

static bool add_text_config(const struct qfs_model *model, struct qfs_model *projector,
                            const struct qfs_joint *joint, GError **error)
{
    g_autoptr(GPtrArray) recorded = g_ptr_array_copy(model->recorded, copy_text, NULL);
    cJSON *config = projector->config;
    cJSON *text = cJSON_Duplicate(model->config, true);

    set_class(config, joint->model_type, joint->class_name);
    cJSON_DeleteItemFromObject(text, "architectures");
    set_class(text, joint->text_type, NULL);
    for (const char *const *key = shared_settings; *key; key++) {
        if (qfs_json_get(text, *key))
            cJSON_AddItemToObject(config, *key, cJSON_Duplicate(qfs_json_get(text, *key), true));
    }
    cJSON_AddItemToObject(config, "text_config", text);
    g_ptr_array_add(projector->recorded, g_strdup("tie_word_embeddings"));
    if (joint->text_settings &&
        !qfs_architecture_add_settings(model, joint->text_settings, text, recorded, error))
        return false;
    for (guint i = 0; i < recorded->len; i++)
        g_ptr_array_add(projector->recorded, g_strconcat("text_config.", recorded->pdata[i], NULL));
    return true;
}

const struct qfs_joint *qfs_join_prepare(const struct qfs_model *model, struct qfs_model *projector,
                                         GError **error)
{
    const struct qfs_joint *joint = choose_joint(model, projector, error);

    if (!joint || !qfs_architecture_map_tower(projector, joint->tower, error))
        return NULL;
    projector->processor = qfs_processor_take(projector->config, joint->processor_class);
    if (!add_tokens(model, projector, joint, error) ||
        !add_text_config(model, projector, joint, error))
        return NULL;
    return joint;
}

static void rename_tensor(struct qfs_tensor *tensor, const struct qfs_prefix *prefix)
{
    while (prefix->alone && !g_str_has_prefix(tensor->name, prefix->alone))
        prefix++;
    if (!prefix->alone)
        return;

    g_autofree char *alone = tensor->name;

    tensor->name = g_strconcat(prefix->joined, alone + strlen(prefix->alone), NULL);
}

void qfs_join(struct qfs_model *model, struct qfs_model *projector, const struct qfs_joint *joint)
{
    for (guint i = 0; i < model->tensors->len; i++)
        rename_tensor(model->tensors->pdata[i], joint->prefixes);
    g_ptr_array_extend_and_steal(model->tensors, g_steal_pointer(&projector->tensors));
    cJSON_Delete(model->config);
    model->config = g_steal_pointer(&projector->config);
    g_ptr_array_unref(model->recorded);
    model->recorded = g_steal_pointer(&projector->recorded);
    model->processor = g_steal_pointer(&projector->processor);
    model->stored_size += projector->stored_size;
    model->projector = projector;
    if (projector->notes->len > 0)
        qfs_model_note(model, "%s", projector->notes->str);
}
