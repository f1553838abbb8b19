#include "codec/encode/output_options.h"

enum {
    GROUP_SIZE_MIN = 16,
    GROUP_SIZE_MAX = 4096,
    LEVELS_MAX = 4, /* four codebooks of 16 levels are finer than bf16 */
};

/* 0 where the type has no use for the option. */
static const struct defaults {
    const char *type;
    uint32_t group_size;
    double ratio;
    uint32_t levels;
} defaults[] = {
    {"w4a16", .group_size = 128},   {"fp6_e2m3", .group_size = 32},
    {"fp6_e3m2", .group_size = 32}, {"codebook", .group_size = 64, .levels = 1},
    {"vq", .group_size = 64},       {"outlier", .group_size = 64, .ratio = 0.01},
    {"prune", .ratio = 0.5},
};

static struct defaults defaults_of(const char *type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++) {
        if (g_strcmp0(type, defaults[i].type) == 0)
            return defaults[i];
    }
    return (struct defaults){type ? type : "a profile"};
}

static bool parse_group_size(const char *text, uint32_t *size, GError **error)
{
    guint64 number;

    if (!g_ascii_string_to_unsigned(text, 10, GROUP_SIZE_MIN, GROUP_SIZE_MAX, &number, NULL) ||
        (number & (number - 1)) != 0)
        return qfs_fail_usage(error, "--group-size %s: give a power of two from %d to %d", text,
                              GROUP_SIZE_MIN, GROUP_SIZE_MAX);
    *size = (uint32_t)number;
    return true;
}

static bool parse_ratio(const char *text, double *ratio, GError **error)
{
    char *end;

    *ratio = g_ascii_strtod(text, &end);
    return (*end == '\0' && *ratio > 0 && *ratio < 1) ||
           qfs_fail_usage(error, "--ratio %s: give a number above 0 and below 1", text);
}

static bool parse_levels(const char *text, uint32_t *levels, GError **error)
{
    guint64 number;

    if (!g_ascii_string_to_unsigned(text, 10, 1, LEVELS_MAX, &number, NULL))
        return qfs_fail_usage(error, "--levels %s: give a number from 1 to %d", text, LEVELS_MAX);
    *levels = (uint32_t)number;
    return true;
}

bool qfs_output_options_apply(const struct qfs_output_options *options,
                              struct qfs_output_request *request, GError **error)
{
    struct defaults usual = defaults_of(request->type);
    const char *useless = options->group_size && !usual.group_size ? "--group-size"
                          : options->ratio && usual.ratio == 0     ? "--ratio"
                          : options->levels && !usual.levels       ? "--levels"
                                                                   : NULL;

    if (useless)
        return qfs_fail_usage(error, "%s: %s has no use for it", useless, usual.type);
    request->group_size = usual.group_size;
    request->has_own_group_size = options->group_size != NULL;
    request->ratio = usual.ratio;
    request->levels = usual.levels;
    return (!options->group_size ||
            parse_group_size(options->group_size, &request->group_size, error)) &&
           (!options->ratio || parse_ratio(options->ratio, &request->ratio, error)) &&
           (!options->levels || parse_levels(options->levels, &request->levels, error));
}
