#include "codec/model/architecture/formula.h"

#include <math.h>
#include <string.h>

/* The length up to the first comma or closing parenthesis that is not within parentheses. */
static size_t item_length(const char *text)
{
    size_t length = 0;

    for (int depth = 0; text[length] && (depth > 0 || !strchr(",)", text[length])); length++)
        depth += (text[length] == '(') - (text[length] == ')');
    return length;
}

/* Leaves `*at` on what ends the list. */
static char **take_items(const char **at)
{
    GPtrArray *items = g_ptr_array_new();

    while (**at && **at != ')') {
        size_t length = item_length(*at);

        g_ptr_array_add(items, g_strstrip(g_strndup(*at, length)));
        *at += length + ((*at)[length] == ',');
    }
    g_ptr_array_add(items, NULL);
    return (char **)g_ptr_array_free(items, FALSE);
}

char **qfs_formula_split(const char *list)
{
    const char *at = list ? list : "";

    return take_items(&at);
}

const char *qfs_call_parse(struct qfs_call *call, const char *text)
{
    const char *at = text + strspn(text, G_CSET_a_2_z G_CSET_DIGITS "_");

    *call = (struct qfs_call){.name = g_strndup(text, (gsize)(at - text))};
    if (*at != '(')
        return at;
    at++;
    call->arguments = take_items(&at);
    call->count = g_strv_length(call->arguments);
    g_assert(*at == ')');
    return at + 1;
}

void qfs_call_clear(struct qfs_call *call)
{
    g_clear_pointer(&call->name, g_free);
    g_clear_pointer(&call->arguments, g_strfreev);
}

struct reader {
    const char *at;
    qfs_call_fn *resolve;
    void *context;
    GError **error;
    bool has_failed;
};

enum operation {
    OR,
    AND,
    EQUAL,
    UNEQUAL,
    AT_MOST,
    AT_LEAST,
    LESS,
    MORE,
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    REMAINDER
};

/* A sign comes before any shorter one that it starts with. */
static const struct {
    const char *sign;
    int precedence;
} operations[] = {
    [OR] = {"||", 1},       [AND] = {"&&", 2},      [EQUAL] = {"==", 3},   [UNEQUAL] = {"!=", 3},
    [AT_MOST] = {"<=", 4},  [AT_LEAST] = {">=", 4}, [LESS] = {"<", 4},     [MORE] = {">", 4},
    [ADD] = {"+", 5},       [SUBTRACT] = {"-", 5},  [MULTIPLY] = {"*", 6}, [DIVIDE] = {"/", 6},
    [REMAINDER] = {"%", 6},
};

static double operate(enum operation operation, double a, double b)
{
    switch (operation) {
    case OR:
        return a != 0 || b != 0;
    case AND:
        return a != 0 && b != 0;
    case EQUAL:
        return a == b;
    case UNEQUAL:
        return a != b;
    case AT_MOST:
        return a <= b;
    case AT_LEAST:
        return a >= b;
    case LESS:
        return a < b;
    case MORE:
        return a > b;
    case ADD:
        return a + b;
    case SUBTRACT:
        return a - b;
    case MULTIPLY:
        return a * b;
    case DIVIDE:
        return b != 0 ? a / b : NAN;
    case REMAINDER:
        return fmod(a, b);
    }
    return NAN;
}

static bool accept(struct reader *reader, const char *sign)
{
    reader->at += strspn(reader->at, " ");
    if (!g_str_has_prefix(reader->at, sign))
        return false;
    reader->at += strlen(sign);
    return true;
}

static void expect(struct reader *reader, const char *sign)
{
    if (!accept(reader, sign))
        g_error("a formula lacks \"%s\" before \"%s\"", sign, reader->at);
}

/* Each of these only passes over its text unless that `counts`. */
static double read_choice(struct reader *reader, bool counts);

static double read_operand(struct reader *reader, bool counts)
{
    g_auto(qfs_call) call = {0};
    double value = 0;

    if (accept(reader, "!"))
        return read_operand(reader, counts) == 0;
    if (accept(reader, "-"))
        return -read_operand(reader, counts);
    if (accept(reader, "(")) {
        value = read_choice(reader, counts);
        expect(reader, ")");
    } else if (g_ascii_isdigit(*reader->at)) {
        value = g_ascii_strtod(reader->at, (char **)&reader->at);
    } else {
        reader->at = qfs_call_parse(&call, reader->at);
        if (counts && !reader->has_failed)
            reader->has_failed = !reader->resolve(reader->context, &call, &value, reader->error);
    }
    return value;
}

static bool accept_operation(struct reader *reader, int least_precedence, enum operation *operation)
{
    for (*operation = OR; *operation < G_N_ELEMENTS(operations); ++*operation) {
        if (operations[*operation].precedence >= least_precedence &&
            accept(reader, operations[*operation].sign))
            return true;
    }
    return false;
}

static double read_operations(struct reader *reader, int least_precedence, bool counts)
{
    double left = read_operand(reader, counts);

    for (enum operation operation; accept_operation(reader, least_precedence, &operation);) {
        bool is_settled = operation == (left != 0 ? OR : AND);
        double right =
            read_operations(reader, operations[operation].precedence + 1, counts && !is_settled);

        left = operate(operation, left, right);
    }
    return left;
}

static double read_choice(struct reader *reader, bool counts)
{
    double condition = read_operations(reader, 0, counts);

    if (!accept(reader, "?"))
        return condition;

    double first = read_choice(reader, counts && condition != 0);

    expect(reader, ":");

    double second = read_choice(reader, counts && condition == 0);

    return condition != 0 ? first : second;
}

bool qfs_formula_evaluate(const char *formula, qfs_call_fn *resolve, void *context, double *value,
                          GError **error)
{
    struct reader reader = {formula, resolve, context, error};

    *value = read_choice(&reader, true);
    if (*reader.at)
        g_error("the formula \"%s\" goes on after its end", formula);
    return !reader.has_failed;
}
