#include "codec/base/json.h"
#include "codec/base/text.h"
#include "tests/unit/support.h"

static void only_printable_text_is_shown_as_it_is(void **state)
{
    static const char *const cases[][2] = {
        {"modèle 模型", "modèle 模型"},      {"a\nb\x1b[2J", "a\\x0ab\\x1b[2J"},
        {"\xff\xc3", "\\xff\\xc3"},          /* not UTF-8, and cut short */
        {"\xe2\x80\x8f", "\\xe2\\x80\\x8f"}, /* the right-to-left mark */
        {"\xe2\x80\xa8", "\\xe2\\x80\\xa8"}, /* the line separator */
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_new_string(qfs_text_printable(cases[i][0]), cases[i][1]);
}

static void json_strings_parse_back(void **state)
{
    const char *text = "\"quoted\" \\ \t\n\x01 é";
    g_autoptr(GString) json = g_string_new(NULL);

    qfs_text_append_json(json, text);

    g_autoptr(cJSON) parsed = cJSON_Parse(json->str);

    assert_null(strpbrk(json->str, "\t\n\x01"));
    assert_string_equal(qfs_json_string(parsed), text);
}

static void the_first_matching_suffix_is_stripped(void **state)
{
    static const char *const suffixes[] = {".b.c", ".c", NULL};

    assert_new_string(qfs_text_strip_suffix("a.b.c", suffixes), "a");
    assert_new_string(qfs_text_strip_suffix(".c", suffixes), "");
    assert_null(qfs_text_strip_suffix("a.c.d", suffixes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_printable_text_is_shown_as_it_is),
        cmocka_unit_test(json_strings_parse_back),
        cmocka_unit_test(the_first_matching_suffix_is_stripped),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
