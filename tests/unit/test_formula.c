#include "codec/model/architecture/name_mapper.h"
#include "codec/model/architecture/table.h"
#include "codec/model/vision/table.h"
#include "codec/scheme/settings.h"
#include "tests/unit/support.h"

#include <math.h>
#include <string.h>

/* "two" is 2, a call is how many arguments it has, and any other name fails. */
static bool resolve(void *context, const struct qfs_call *call, double *value, GError **error)
{
    *value = call->arguments ? call->count : 2;
    return call->arguments || g_str_equal(call->name, "two") || qfs_fail(error, "%s", call->name);
}

#define assert_as_in_c(formula) assert_true(evaluate(#formula) == (formula))

static double evaluate(const char *formula)
{
    double value;

    assert_true(qfs_formula_evaluate(formula, resolve, NULL, &value, NULL));
    return value;
}

static void operators_are_those_of_c(void **state)
{
    const int two = 2;

    assert_as_in_c(1 + two * 3 - 4 - -1);
    assert_as_in_c(24 / two / 3 * (1 + two) % 5);
    assert_as_in_c(1e3 / 8 + 0.5);
    assert_as_in_c(two <= 1 || (two >= 2 && two != 3 && !(two < 0)));
    assert_as_in_c(two > 2 ? 5 : two == 2 ? 6 : 7);
    assert_true(evaluate("1 || 1 && 0") == 1);
    assert_true(evaluate("f(a.b, g(c, d), #) + h()") == 3);
    assert_true(isnan(evaluate("1 / 0")));
}

static void only_the_side_that_counts_can_fail(void **state)
{
    g_autoptr(GError) error = NULL;
    double value;

    assert_true(evaluate("(two || bad) + (0 && bad) + (two ? 3 : bad) + (0 ? bad : 4)") == 8);
    assert_false(qfs_formula_evaluate("two && bad + worse", resolve, NULL, &value, &error));
    assert_string_equal(error->message, "bad");
}

/* A mistake in a branch that no test takes would otherwise end the worker of whoever first takes
 * it. */
static void check_names(const struct qfs_architecture *row, const char *text)
{
    static const char take_a_name[] =
        "count|real|number|flag|item|length|has_key|token|has|size|run|setting";

    while (text && *text) {
        g_auto(qfs_call) call = {0};
        g_autoptr(GHashTable) known = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        struct qfs_name_mapper mapper = {.architecture = row, .known = known};

        if (!g_ascii_islower(*text)) {
            text += MAX(strspn(text, G_CSET_DIGITS ".e"), 1);
            continue;
        }
        text = qfs_call_parse(&call, text);
        qfs_name_mapper_assume(&mapper, call.name, 1);
        if (!call.arguments && !g_str_equal(call.name, "layer") &&
            g_hash_table_size(mapper.known) == 0)
            fail_msg("%s has no value called \"%s\"", row->class_name, call.name);
        for (unsigned i = qfs_is_one_of(call.name, take_a_name);
             call.arguments && i < call.count && !qfs_is_one_of(call.name, "says|tokenizer_is");
             i++)
            check_names(row, call.arguments[i]);
    }
}

static void check_settings(const struct qfs_architecture *row, const struct qfs_setting *setting)
{
    for (; setting->key; setting++) {
        check_names(row, setting->when);
        check_names(row, setting->kind >= COUNT ? setting->text : NULL);
    }
}

static void check_part(const struct qfs_architecture *row, const struct qfs_part *part)
{
    check_names(row, part->when);
    for (const struct qfs_rule *rule = part->rules; rule->stored; rule++) {
        check_names(row, rule->shape);
        check_names(row, rule->when);
    }
}

static void check_row(const struct qfs_architecture *row)
{
    check_names(row, row->when);
    for (const struct qfs_value *const *group = row->values; group && *group; group++) {
        for (const struct qfs_value *value = *group; value->name; value++)
            check_names(row, value->formula);
    }
    for (const struct qfs_stack *stack = row->stacks; stack->parts; stack++) {
        for (const struct qfs_part *part = stack->parts; part->rules; part++)
            check_part(row, part);
    }
    for (const struct qfs_setting *const *group = row->settings; *group; group++)
        check_settings(row, *group);
}

static void the_rows_name_only_values_that_they_have(void **state)
{
    for (const struct qfs_architecture *const *family = qfs_families; *family; family++) {
        for (const struct qfs_architecture *row = *family; row->name; row++)
            check_row(row);
    }
    for (const struct qfs_joint *const *list = qfs_joints; *list; list++) {
        for (const struct qfs_joint *joint = *list; joint->projector_type; joint++)
            check_row(joint->tower);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_are_those_of_c),
        cmocka_unit_test(only_the_side_that_counts_can_fail),
        cmocka_unit_test(the_rows_name_only_values_that_they_have),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
