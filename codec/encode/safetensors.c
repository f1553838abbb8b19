#include "codec/encode/safetensors.h"

#include "codec/base/text.h"
#include "codec/encode/convention/convention.h"

static const struct qfs_output_convention *const conventions[] = {
    &qfs_output_int4,     &qfs_output_turbo2bit, &qfs_output_nf4,      &qfs_output_fp8,
    &qfs_output_int8,     &qfs_output_w4a16,     &qfs_output_nvfp4,    &qfs_output_mxfp4,
    &qfs_output_fp6_e2m3, &qfs_output_fp6_e3m2,  &qfs_output_codebook, &qfs_output_vq,
    &qfs_output_outlier,  &qfs_output_prune,
};

const char *qfs_output_safetensors_type(size_t index)
{
    return index < G_N_ELEMENTS(conventions) ? conventions[index]->name : NULL;
}

static const struct qfs_output_convention *find_convention(const char *type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(conventions); i++) {
        if (g_str_equal(conventions[i]->name, type))
            return conventions[i];
    }
    return NULL;
}

static GHashTable *copy_metadata(GHashTable *metadata)
{
    GHashTable *copy = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, g_free);
    g_autoptr(GList) keys = metadata ? g_hash_table_get_keys(metadata) : NULL;

    for (const GList *key = keys; key; key = key->next)
        g_hash_table_insert(copy, g_strdup(key->data),
                            g_strdup(g_hash_table_lookup(metadata, key->data)));
    return copy;
}

/* What is not quantized stays F16, or has the type that it has in the source's view. */
static void add_tensor(struct qfs_output_layout *layout, struct qfs_output_draft *draft,
                       const struct qfs_tensor *tensor)
{
    struct qfs_output_tensor made = qfs_output_tensor_as(
        tensor, g_str_equal(tensor->format, "F16") ? qfs_dtype_by_name("F16")
                                                   : qfs_tensor_type(tensor, QFS_OUTPUT_BF16));

    draft->pieces.tensor = layout->tensors->len;
    draft->pieces.operands = 0;
    made.is_quantized =
        qfs_output_may_quantize(tensor, draft->request) && draft->convention->takes(draft, tensor);
    if (made.is_quantized) {
        made.format = draft->convention->name;
        draft->convention->add(draft, &made);
    } else {
        qfs_output_add(draft, &made, "", made.format, tensor->shape, NULL);
    }
    g_array_append_val(layout->tensors, made);
}

bool qfs_output_layout_safetensors(struct qfs_output_layout *layout, const struct qfs_model *model,
                                   const GArray *documents,
                                   const struct qfs_output_request *request, GError **error)
{
    const struct qfs_output_convention *convention = find_convention(request->type);
    g_autoptr(GArray) pieces = qfs_output_pieces_new();
    g_autoptr(GHashTable) metadata = copy_metadata(model->metadata);
    struct qfs_output_draft draft = {convention, model,    documents, request,
                                     layout,     {pieces}, metadata};
    bool ok = !convention->begin || convention->begin(&draft, error);

    for (guint i = 0; ok && i < model->tensors->len; i++)
        add_tensor(layout, &draft, model->tensors->pdata[i]);
    ok = ok && (!convention->end || convention->end(&draft, error));
    layout->note = draft.note;
    if (draft.free_state)
        draft.free_state(draft.state);
    return ok && qfs_output_pieces_place(pieces, metadata, layout, error);
}

void qfs_output_layout_describe(const struct qfs_output_layout *layout,
                                const struct qfs_output_request *request, cJSON *config)
{
    const struct qfs_output_convention *convention = find_convention(request->type);

    if (convention && convention->describe)
        convention->describe(layout, request, config);
}
