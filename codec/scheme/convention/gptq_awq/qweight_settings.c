#include "codec/scheme/convention/gptq_awq/qweight_settings.h"

#include "codec/base/size.h"

static const char *const format_keys[] = {"checkpoint_format", "format", "version"};

static bool add_group(struct qfs_qweight_settings *settings, const cJSON *size, GError **error)
{
    uint64_t group;

    return !qfs_json_count(size, &group) ||
           qfs_block_sizes_add(&settings->groups, (struct qfs_block_size){1, group}) ||
           qfs_fail(error, "its settings give more group sizes than the limit of %d",
                    QFS_BLOCK_SIZES_MAX);
}

/* Layers are picked by regular expressions there, so each takes the size that fits its tensors. */
static bool read_groups(struct qfs_qweight_settings *settings,
                        const struct qfs_announcement *announcement, GError **error)
{
    static const char *const lists[] = {"dynamic", "extra_config"};

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        const cJSON *list = qfs_setting(announcement, lists[i]);

        for (const cJSON *layer = list ? list->child : NULL; layer; layer = layer->next) {
            if (!add_group(settings, qfs_json_get(layer, "group_size"), error))
                return false;
        }
    }
    return add_group(settings, qfs_setting(announcement, "group_size"), error) &&
           add_group(settings, qfs_setting(announcement, "q_group_size"), error);
}

/* Before it had a packing_format, AutoRound named a backend. */
static enum qfs_zeros_label auto_round_label(const struct qfs_announcement *announcement)
{
    const char *packing = qfs_setting_text(announcement, "packing_format");
    const char *backend = qfs_setting_text(announcement, "backend");

    if (!packing)
        packing = qfs_is_one_of(backend, "auto_round*") ? backend : "auto";
    if (qfs_is_one_of(packing, "auto_round|*:gptqmodel"))
        return QFS_ZEROS_V2;
    return qfs_is_one_of(packing, "auto|*:auto_gptq|*:gptq|*:gptq:exllamav2|*:gptq:tritonv2")
               ? QFS_ZEROS_V1
               : QFS_ZEROS_UNKNOWN;
}

static bool read_gptq(struct qfs_qweight_settings *settings,
                      const struct qfs_announcement *announcement, GError **error)
{
    if (!qfs_setting_is_off(qfs_setting(announcement, "is_marlin_format")))
        return qfs_fail(error, "the format \"marlin\" is not supported");
    for (size_t i = 0; i < 2; i++) {
        const char *format = qfs_setting_text(announcement, format_keys[i]);

        if (format && !qfs_is_one_of(format, "gptq|gptq_v2"))
            return qfs_fail(error, "the format \"%.200s\" is not supported", format);
        if (format)
            settings->label |= qfs_is_one_of(format, "gptq") ? QFS_ZEROS_V1 : QFS_ZEROS_V2;
    }
    settings->is_reordered |= (cJSON_IsTrue(qfs_setting(announcement, "desc_act")) ||
                               cJSON_IsTrue(qfs_setting(announcement, "act_order"))) &&
                              !cJSON_IsTrue(qfs_setting(announcement, "static_groups"));
    return true;
}

static bool read_awq(struct qfs_qweight_settings *settings,
                     const struct qfs_announcement *announcement, GError **error)
{
    const char *order = qfs_setting_text(announcement, "pack_method");

    if (!order)
        order = qfs_json_string(qfs_json_get(qfs_setting(announcement, "export"), "pack_method"));
    for (size_t i = 0; i < G_N_ELEMENTS(format_keys); i++) {
        const char *version = qfs_setting_text(announcement, format_keys[i]);

        if (version && !qfs_is_one_of(version, "gemm") && qfs_announces(announcement, "awq"))
            return qfs_fail(error, "the version \"%.200s\" is not supported, only GEMM", version);
    }
    if (qfs_is_one_of(qfs_setting_text(announcement, "backend"), "llm-awq|llm_awq"))
        return qfs_fail(error, "the packing of the backend \"llm-awq\" is not supported");
    if (!order)
        return true;
    if (settings->is_quarks && settings->has_plain_order != qfs_is_one_of(order, "order"))
        return qfs_fail(error, "its settings give two pack_methods, and they disagree");
    settings->is_quarks = true;
    settings->has_plain_order = qfs_is_one_of(order, "order");
    return true;
}

static bool read_announcement(struct qfs_qweight_settings *settings,
                              const struct qfs_announcement *announcement, bool is_awq,
                              GError **error)
{
    const cJSON *symmetric = qfs_setting(announcement, "sym");

    if (!settings->bits && !qfs_json_count(qfs_setting(announcement, "bits"), &settings->bits))
        qfs_json_count(qfs_setting(announcement, "w_bit"), &settings->bits);
    settings->is_called_symmetric |=
        cJSON_IsTrue(symmetric) || cJSON_IsFalse(qfs_setting(announcement, "zero_point"));
    settings->is_called_asymmetric |= cJSON_IsFalse(symmetric);
    if (qfs_is_one_of(announcement->method, QFS_AUTO_ROUND) ||
        qfs_setting(announcement, "packing_format"))
        settings->label |= auto_round_label(announcement);
    return read_groups(settings, announcement, error) &&
           (is_awq ? read_awq : read_gptq)(settings, announcement, error);
}

const struct qfs_qweight_settings *qfs_qweight_settings(struct qfs_plan *plan, bool is_awq,
                                                        GError **error)
{
    if (plan->memo)
        return plan->memo;

    struct qfs_qweight_settings *settings = qfs_plan_new_memo(plan, sizeof *settings, g_free);
    const char *methods = is_awq ? "awq|" QFS_AUTO_ROUND : "gptq|" QFS_AUTO_ROUND;

    /* A place that names no method may still give a format or a group size. */
    for (size_t i = 0; i < plan->quantization->count; i++) {
        const struct qfs_announcement *announcement = &plan->quantization->announcements[i];

        if ((!announcement->method || qfs_announces(announcement, methods)) &&
            !read_announcement(settings, announcement, is_awq, error))
            return NULL;
    }
    settings->label = settings->label ? settings->label : QFS_ZEROS_V1;
    return settings;
}

uint64_t qfs_qweight_stated_group(const struct qfs_qweight_settings *settings, uint64_t columns,
                                  const struct qfs_stored *scales, GError **error)
{
    uint64_t groups = scales->shape.dims[0];
    uint64_t found = groups == 1 ? columns : 0;

    for (size_t i = 0; groups > 1 && i < settings->groups.count; i++) {
        uint64_t step = settings->groups.sizes[i].columns;

        if (qfs_size_divide_up(columns, step) != groups)
            continue;
        if (found)
            return qfs_fail(error, "its settings give two group sizes that fit it, and they "
                                   "disagree");
        found = step;
    }
    if (!found)
        return qfs_fail(error, "its sizes disagree: \"%s\" does not fit the group size",
                        scales->name);
    return found;
}
