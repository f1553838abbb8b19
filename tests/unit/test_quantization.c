/* What counts as a quantizer's own, among files, metadata and the keys of configs. */
#include "codec/container/types.h"
#include "codec/model/quantization/quantization.h"
#include "tests/unit/support.h"

#include <string.h>

static void assert_stripped(const char *text, const char *expected)
{
    g_autoptr(cJSON) json = qfs_json_parse_python(text, strlen(text), NULL);

    assert_int_equal(qfs_quantization_strip(json), !g_str_equal(text, expected));

    char *left = cJSON_PrintUnformatted(json);

    assert_string_equal(left, expected);
    cJSON_free(left);
}

static void announcements_go_at_any_depth(void **state)
{
    assert_stripped("{\"a\":[{\"b\":{\"quantization_config\":{},\"c\":1}}],\"quantize\":true}",
                    "{\"a\":[{\"b\":{\"c\":1}}]}");
}

static void a_vocabulary_keeps_its_words(void **state)
{
    const char *text = "{\"vocab\":{\"quantization\":7},\"tokens\":[\"quantize\"]}";

    assert_stripped(text, text);
}

static void files_are_known_in_any_case(void **state)
{
    assert_true(qfs_quantization_owns_file("Quantize_Config.json"));
    assert_true(qfs_quantization_owns_file("hf_quant_config.json"));
    assert_false(qfs_quantization_owns_file("generation_config.json"));
}

static void the_model_keeps_its_metadata(void **state)
{
    static const struct {
        char *key, *value;
        bool is_owned;
    } fields[] = {
        {"_quantization_metadata", "{}", true},
        {"qfs.described", "{}", true},
        {"gptq_bits", "4", true},
        {"tensor_names", "[]", true},
        {"a.bias", "{\"_type\": \"Tensor\"}", true},
        {"config", "{\"num_layers\": 2}"},
        {"num_quantizers", "8"},
        {"modelspec.quantization_notes", "none"},
    };
    g_autoptr(qfs_container) container = qfs_container_new(&qfs_safetensors);

    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        g_hash_table_insert(container->metadata, g_strdup(fields[i].key),
                            g_strdup(fields[i].value));
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        assert_int_equal(qfs_quantization_owns_metadata(container, fields[i].key),
                         fields[i].is_owned);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(announcements_go_at_any_depth),
        cmocka_unit_test(a_vocabulary_keeps_its_words),
        cmocka_unit_test(files_are_known_in_any_case),
        cmocka_unit_test(the_model_keeps_its_metadata),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
