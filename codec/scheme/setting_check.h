/*
 * No setting is passed over in silence. One that setting_rules.c knows must have a value that it
 * allows. Any other is refused if it is on and its words could speak of layout or arithmetic.
 */
#pragma once

#include "codec/scheme/settings.h"

/* Checks every announcement, and the header's other metadata if any tensor could hold codes. */
bool qfs_settings_check_model(const struct qfs_quantization *quantization,
                              const struct qfs_container *container, GError **error);

/*
 * Normalizes and checks the JSON that describes one layer. `method` picks the rules, and `place`
 * says where the JSON is.
 */
bool qfs_settings_check_layer(cJSON *settings, const char *method, const char *place,
                              GError **error);
