#include "gpu/choose.h"

static bool can_be_spared(const struct qfs_choice *choice, struct qfs_fault *fault)
{
    const struct qfs_card *card = &choice->card;

    if (!card->exclusive && card->free_bytes >= QFS_CARD_SPARE_BYTES)
        return true;
    return qfs_fault_set(fault, QFS_FAULT_BUSY, "GPU %d (%s) is %s, so it is left to its server",
                         choice->index, card->name,
                         card->exclusive ? "in exclusive mode" : "nearly full");
}

static bool open_card(const struct qfs_backend *backend, bool polite, struct qfs_choice *choice,
                      struct qfs_fault *fault)
{
    if (!backend->describe(choice->index, &choice->card, fault) ||
        (polite && !can_be_spared(choice, fault)))
        return false;
    /* Free memory may have been unknown until now, and the context has taken some. */
    if (backend->open(choice->index, &choice->card.free_bytes, fault) &&
        (!polite || can_be_spared(choice, fault)))
        return true;
    backend->close();
    return false;
}

/* If none opens, a busy card's fault is the one to keep: it is the one that may pass. */
static bool open_first(const struct qfs_backend *backend, int first, int end, bool polite,
                       struct qfs_choice *choice, struct qfs_fault *kept)
{
    *kept = (struct qfs_fault){0};
    for (choice->index = first; choice->index < end; choice->index++) {
        struct qfs_fault fault = {0};

        if (open_card(backend, polite, choice, &fault))
            return true;
        if (kept->kind != QFS_FAULT_BUSY)
            *kept = fault;
    }
    return false;
}

bool qfs_choose_card(const struct qfs_backend *backend, int count, int wanted, bool required,
                     struct qfs_choice *choice, struct qfs_fault *fault)
{
    struct qfs_fault kept;

    if (wanted < QFS_GPU_ANY || wanted >= count)
        return qfs_fault_set(fault, QFS_FAULT_BROKEN,
                             "there is no GPU %d: CUDA shows %d, numbered from 0", wanted, count);
    int first = wanted == QFS_GPU_ANY ? 0 : wanted;
    int end = wanted == QFS_GPU_ANY ? count : wanted + 1;

    if (open_first(backend, first, end, true, choice, &kept))
        return true;
    if (required && kept.kind == QFS_FAULT_BUSY &&
        open_first(backend, first, end, false, choice, &kept))
        return true;
    return qfs_fault_set(fault, kept.kind, "%s", kept.text);
}
