/* What the files beside a model's weights say about how it was quantized. */
#pragma once

#include "codec/base/json.h"

struct qfs_quantization {
    const cJSON *config;   /* all of config.json; may be NULL, as may the rest */
    const cJSON *settings; /* its quantization_config, or what stands for that elsewhere */
    const char *method;    /* its quant_method, or the one that its place implies */
    const char *found_in;  /* the name of the file that has `settings` */
    cJSON *side_file;      /* owns `settings`, unless they are in the config */
};

/* Whether the model announces a method that matches this pattern, in any letter case. */
bool qfs_quantization_is(const struct qfs_quantization *quantization, const char *method);
