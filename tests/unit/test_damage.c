/* Damaged files either read to their end or fail cleanly. The sanitizers judge the rest. */
#include "tests/unit/models.h"

enum {
    MUTANTS = 3000,
};

static const char nf4_state[] = "{\"quant_type\":\"nf4\",\"blocksize\":64,\"shape\":[2,8]}";

static GString *sound_safetensors(void)
{
    return safetensors_bytes(
        TENSORS(INT4_MATRIX("i", 2, 32), {"n", "U8", {8, 1}}, {"n.absmax", "F32", {1}},
                {"n.quant_map", "F32", {16}},
                {"n.quant_state.bitsandbytes__nf4", "U8", {sizeof nf4_state - 1}, nf4_state},
                {"t.packed", "U8", {4}}, {"t.scales", "F16", {2}}, {"t.gs", "I64", {1}, I64(8)},
                {"t.np2", "I64", {1}, I64(8)}, {"t.shape", "I64", {2}, I64(3, 5)},
                {"t.numel", "I64", {1}, I64(15)}, {"f", "F16", {3}}));
}

static GString *sound_gguf(void)
{
    return gguf_bytes(TENSORS({"a", "Q4_0", {2, 32}}, {"b", "F32", {3}}, {"c", "Q2_K", {256}}));
}

static const struct {
    const char *file;
    GString *(*make)(void);
} originals[] = {{"m.safetensors", sound_safetensors}, {"m.gguf", sound_gguf}};

static void every_truncation_says_so(void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(originals); i++) {
        g_autoptr(GString) bytes = originals[i].make();

        for (size_t size = 1; size < bytes->len; size++) {
            write_bytes(originals[i].file, bytes->str, size);
            assert_refused(originals[i].file, "truncated");
        }
    }
}

/* Digits keep JSON well-formed, and extremes make binary counts overflow. */
static void mutate(GString *bytes, GRand *random)
{
    static const char telling[] = "0123456789\x00\x01\x7f\x80\xff";

    for (int count = g_rand_int_range(random, 1, 4); count > 0; count--)
        bytes->str[g_rand_int(random) % bytes->len] =
            (char)(g_rand_boolean(random) ? telling[g_rand_int(random) % (sizeof telling - 1)]
                                          : (int)g_rand_int(random));
}

static void mutants_are_read_or_refused(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (size_t i = 0; i < G_N_ELEMENTS(originals); i++) {
        g_autoptr(GString) original = originals[i].make();
        int accepted = 0;

        for (int round = 0; round < MUTANTS; round++) {
            g_autoptr(GString) bytes = g_string_new_len(original->str, (gssize)original->len);

            mutate(bytes, random);
            write_bytes(originals[i].file, bytes->str, bytes->len);

            g_autoptr(qfs_opened) opened =
                qfs_opened_new(originals[i].file, (struct qfs_model_options){0}, NULL);

            if (opened)
                g_byte_array_unref(read_view(opened->keyed));
            else
                assert_refused(originals[i].file, ": ");
            accepted += opened != NULL;
        }
        /* Both outcomes must be common, or the mutations reach too little. */
        assert_in_range(accepted, MUTANTS / 50, MUTANTS - MUTANTS / 50);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_truncation_says_so),
        scratch_test(mutants_are_read_or_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
