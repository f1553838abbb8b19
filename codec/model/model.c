#include "codec/model/model.h"

enum {
    NOTES_BYTES_MAX = 16 << 10,
};

static void adapter_free(struct qfs_adapter *adapter)
{
    cJSON_Delete(adapter->base);
    cJSON_Delete(adapter->given);
    cJSON_Delete(adapter->config);
    g_free(adapter);
}

void qfs_model_free(struct qfs_model *model)
{
    g_clear_pointer(&model->tensors, g_ptr_array_unref);
    g_clear_pointer(&model->metadata, g_hash_table_unref);
    g_clear_pointer(&model->container, qfs_container_free);
    g_clear_pointer(&model->quantization, qfs_quantization_free);
    g_clear_pointer(&model->projector, qfs_model_free);
    g_clear_pointer(&model->pooling.dense, g_ptr_array_unref);
    cJSON_Delete(model->processor);
    cJSON_Delete(model->config);
    g_clear_pointer(&model->adapter, adapter_free);
    g_clear_pointer(&model->recorded, g_ptr_array_unref);
    g_free(model->unloadable);
    g_string_free(model->notes, TRUE);
    g_free(model->format);
    g_free(model);
}

void qfs_model_note(struct qfs_model *model, const char *format, ...)
{
    va_list arguments;

    if (model->notes->len > NOTES_BYTES_MAX)
        return;
    if (model->notes->len > 0)
        g_string_append(model->notes, "; ");
    va_start(arguments, format);
    g_string_append_vprintf(model->notes, format, arguments);
    va_end(arguments);
}

bool qfs_model_excuse(struct qfs_model *model, const char *lack, const GError *failure,
                      GError **error)
{
    if (failure->code != QFS_EINVALID && failure->code != EACCES)
        return qfs_fail_as(error, failure->code, "%s", failure->message);
    qfs_model_note(model, "%s: %s", lack, failure->message);
    return true;
}
