#include "codec/scheme/scheme.h"

static const struct {
    qfs_scheme_fn *claim;
    bool safetensors_only;
} schemes[] = {
    {qfs_scheme_bitsandbytes, true},
    {qfs_scheme_int4, true},
    {qfs_scheme_turbo2bit, true},
    {qfs_scheme_moshi_q8, true},
    /* These come last: what no convention has claimed is refused, or is what its type says. */
    {qfs_scheme_bitsandbytes_orphan, true},
    {qfs_scheme_unsupported, true},
    {qfs_scheme_unexplained, true},
    {qfs_scheme_typed, false},
};

GPtrArray *qfs_scheme_plan(const struct qfs_container *container, bool *quantized, GError **error)
{
    g_autoptr(GPtrArray) tensors = qfs_tensors_new();
    g_autofree bool *claimed = g_new0(bool, container->tensors->len);
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(g_free);
    struct qfs_plan plan = {
        .kept = kept, .container = container, .tensors = tensors, .claimed = claimed};

    for (size_t s = 0; s < G_N_ELEMENTS(schemes); s++) {
        if (schemes[s].safetensors_only && container->kind != QFS_SAFETENSORS)
            continue;
        for (guint i = 0; i < container->tensors->len; i++) {
            const struct qfs_stored *stored = container->tensors->pdata[i];

            if (!claimed[i] && !schemes[s].claim(&plan, stored, error))
                return qfs_null(qfs_source_blame(stored->source, error));
        }
    }
    *quantized = plan.quantized;
    return g_steal_pointer(&tensors);
}
