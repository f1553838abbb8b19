/* Kyutai's PyTorch q8: as in llm_int8.c, but the scales of a matrix N are called N_scb. */
#include "codec/scheme/convention/conventions.h"

#include "codec/scheme/convention/bitsandbytes/llm_int8.h"

static const char suffix[] = "_scb";

bool qfs_scheme_moshi_q8(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    g_autofree char *name =
        qfs_text_strip_suffix(stored->name, (const char *const[]){suffix, NULL});

    return !name || !g_str_has_suffix(name, "weight") ||
           qfs_llm_int8_add(plan, name, name, suffix, "q8", error) ||
           qfs_fail_in(error, "tensor \"%s\": ", name);
}
