#include "codec/base/json.h"
#include "codec/base/limits.h"
#include "tests/unit/support.h"

#include <math.h>

static cJSON *parse(const char *text, GError **error)
{
    return qfs_json_parse(text, strlen(text), error);
}

/* The members that a walk gives, printed again; or NULL. */
static char *walk_through(const char *text, GError **error)
{
    g_autoptr(cJSON) copy = cJSON_CreateObject();
    struct qfs_json_walk walk;
    cJSON *member;

    if (!qfs_json_walk_begin(&walk, text, strlen(text), error))
        return NULL;
    while (qfs_json_walk_next(&walk, &member, error)) {
        if (!member)
            return cJSON_PrintUnformatted(copy);
        cJSON_AddItemToArray(copy, member);
    }
    return NULL;
}

static void a_walk_gives_each_member(void **state)
{
    assert_new_string(walk_through(" { } ", NULL), "{}");
    assert_new_string(walk_through("{ \"a}\" : [1, {\"b\":2}] ,\n\"\\u0063\":3 }  ", NULL),
                      "{\"a}\":[1,{\"b\":2}],\"c\":3}");
}

static void bad_text_is_refused_with_its_cause(void **state)
{
    static const char *const cases[][2] = {
        {"", "malformed"},
        {"{\n\"a\":\n}", "on line 3"},
        {"{} {}", "malformed"},
        {"{\"a\":\"\\", "malformed"},
        {"{,}", "malformed"},
        {"{\"a\":1,}", "malformed"},
        {"{\"a\":1 \"b\":2}", "malformed"},
        {"{1:2}", "malformed"},
        {"{\"a\" 1}", "malformed"},
        {"{\"a\":1", "malformed"},
        {"[1]", "not an object"},
        {"{\"\xff\":1}", "not UTF-8"},
        {"{\"a\\u0000b\":1}", "NUL"},
    };
    GError *error = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_null(parse(cases[i][0], &error));
        assert_error(&error, cases[i][1]);
        assert_null(walk_through(cases[i][0], &error));
        assert_error(&error, cases[i][1]);
        assert_null(qfs_json_parse_python(cases[i][0], strlen(cases[i][0]), &error));
        assert_error(&error, cases[i][1]);
    }
}

static void nesting_is_limited_outside_strings(void **state)
{
    g_autofree char *open = g_strnfill(QFS_NESTING_MAX - 1, '[');
    g_autofree char *close = g_strnfill(QFS_NESTING_MAX - 1, ']');
    g_autofree char *deepest = g_strdup_printf("{\"\\\"%s\":%s%s}", open, open, close);
    g_autofree char *too_deep = g_strdup_printf("{\"a\":[%s%s]}", open, close);
    g_autoptr(cJSON) root = parse(deepest, NULL);
    GError *error = NULL;

    assert_non_null(root);
    assert_null(parse(too_deep, &error));
    assert_error(&error, "nested deeper");
}

static void members_match_exactly_and_the_last_wins(void **state)
{
    g_autoptr(cJSON) root = parse("{\"a\":\"first\",\"a\":\"last\",\"A\":\"upper\"}", NULL);

    assert_string_equal(qfs_json_string(qfs_json_get(root, "a")), "last");
    assert_null(qfs_json_get(qfs_json_get(root, "a"), "a"));
    assert_null(qfs_json_string(qfs_json_get(NULL, "a")));
}

static void counts_are_whole_and_exact(void **state)
{
    g_autoptr(cJSON) root =
        parse("{\"good\":9007199254740991,\"bad\":[9007199254740992,-1,0.5,1e999,\"1\"]}", NULL);
    uint64_t count;

    assert_true(qfs_json_count(qfs_json_get(root, "good"), &count));
    assert_int_equal(count, (1ULL << 53) - 1);
    for (const cJSON *item = qfs_json_get(root, "bad")->child; item; item = item->next)
        assert_false(qfs_json_count(item, &count));
}

static void python_numbers_keep_their_spelling(void **state)
{
    const char *text = "{\"a\":[1.0,1,1e-05,NaN],\"b\":-Infinity,\"c\":\"1.0\",\"d\":null}";
    g_autoptr(cJSON) root = qfs_json_parse_python(text, strlen(text), NULL);
    double number;

    assert_new_string(cJSON_PrintUnformatted(root), text);
    assert_true(qfs_json_number(qfs_json_get(root, "b"), &number) && number == -INFINITY);
    assert_false(qfs_json_number(qfs_json_get(root, "c"), &number));
}

static void output_is_valid_and_in_full(void **state)
{
    g_autoptr(cJSON) root = cJSON_CreateObject();

    qfs_json_add_count(root, "n", UINT64_MAX);
    qfs_json_add_text(root, "s", "a\xff");
    qfs_json_add_text(root, "z", NULL);
    assert_new_string(cJSON_PrintUnformatted(root),
                      "{\"n\":18446744073709551615,\"s\":\"a\uFFFD\",\"z\":null}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_walk_gives_each_member),
        cmocka_unit_test(bad_text_is_refused_with_its_cause),
        cmocka_unit_test(nesting_is_limited_outside_strings),
        cmocka_unit_test(members_match_exactly_and_the_last_wins),
        cmocka_unit_test(counts_are_whole_and_exact),
        cmocka_unit_test(python_numbers_keep_their_spelling),
        cmocka_unit_test(output_is_valid_and_in_full),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
