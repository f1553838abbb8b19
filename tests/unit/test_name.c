#include "codec/model/files/name.h"
#include "tests/unit/support.h"

static void names_give_kind_stem_and_parts(void **state)
{
    static const struct {
        const char *file, *stem;
        const struct qfs_container_type *type;
        unsigned parts;
    } cases[] = {
        {"a.safetensors", "a", &qfs_safetensors, 0},
        {"a.gguf.SFT", "a.gguf", &qfs_safetensors, 0},
        {"v1.5-00002-of-00003.GGUF", "v1.5", &qfs_gguf, 3},
        {"a-00000-of-00003.gguf", "a", &qfs_gguf, 3},
        {"a-00004-of-00003.gguf", "a-00004-of-00003", &qfs_gguf, 0},
        {"long-name-1-of-3.gguf", "long-name-1-of-3", &qfs_gguf, 0},
        {"m_2_of_12.sft", "m", &qfs_safetensors, 12},
        {"m-00002-of-000163 (1).sft", "m (1)", &qfs_safetensors, 163},
        {"m-1of2.fp16.sft", "m.fp16", &qfs_safetensors, 2},
        {"1-of-2.sft", "model", &qfs_safetensors, 2},
        {"m-2-of.sft", "m-2-of", &qfs_safetensors, 0},
        {"m.Q6_K.gguf.part1of3", "m.Q6_K", &qfs_gguf, 0},
        {"-00001-of-00002.gguf", "-00001-of-00002", &qfs_gguf, 0},
    };
    struct qfs_model_name name;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_true(qfs_model_name_parse(cases[i].file, &name));
        assert_new_string(qfs_model_name_label(cases[i].file, &name), cases[i].stem);
        assert_int_equal(name.type, cases[i].type);
        assert_int_equal(name.parts, cases[i].parts);
    }
}

static void other_files_are_not_models(void **state)
{
    static const char *const files[] = {
        "", "gguf", ".gguf", "._a.gguf", "a.gguf.part", "a.bin", "a.gguf.part2of3"};
    struct qfs_model_name name;

    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        assert_false(qfs_model_name_parse(files[i], &name));
}

static void parts_keep_the_spelling_of_their_sibling(void **state)
{
    const char *file = "a-00002-OF-00012.Gguf";
    struct qfs_model_name name;

    assert_true(qfs_model_name_parse(file, &name));
    assert_new_string(qfs_model_name_part(file, &name, 11, true), "a-00011-OF-00012.Gguf");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_give_kind_stem_and_parts),
        cmocka_unit_test(other_files_are_not_models),
        cmocka_unit_test(parts_keep_the_spelling_of_their_sibling),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
