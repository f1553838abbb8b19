/*
 * Forks of ggml have given the number of F8_E4M3 to blocks that hold scales too. Such a tensor
 * leaves a gap before the next, which the container refuses. This covers the last one of a file.
 */
#include "codec/scheme/convention/conventions.h"

#include "codec/container/gguf_field.h"

/* From each source to the tensor that it ends with. */
static GHashTable *last_tensors(struct qfs_plan *plan)
{
    if (plan->memo)
        return plan->memo;
    plan->memo = g_hash_table_new(NULL, NULL);
    plan->free_memo = (GDestroyNotify)g_hash_table_unref;
    for (guint i = 0; i < plan->container->tensors->len; i++) {
        struct qfs_stored *stored = plan->container->tensors->pdata[i];
        const struct qfs_stored *last = g_hash_table_lookup(plan->memo, stored->source);

        if (!last || stored->offset + stored->size > last->offset + last->size)
            g_hash_table_insert(plan->memo, (gpointer)stored->source, stored);
    }
    return plan->memo;
}

bool qfs_scheme_gguf_fp8(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    if (!qfs_dtype_is(stored->type, "F8_E4M3") ||
        g_hash_table_lookup(last_tensors(plan), stored->source) != stored)
        return true;
    return (uint64_t)stored->source->stat.st_size - stored->offset - stored->size <
               qfs_gguf_count(plan->container, "general.alignment", 32) ||
           qfs_fail(error,
                    "tensor \"%s\": it has more bytes than F8_E4M3 needs, so its type 43 may be "
                    "that of a fork of ggml",
                    stored->name);
}
