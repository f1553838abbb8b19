/* NFSv4 ACLs, from a double of getxattr(). Tests on mounts cover POSIX ACLs. */
#include "fs/tree/acl.h"
#include "tests/unit/support.h"

#include <sys/xattr.h>

enum {
    ALLOW = 0,
    DENY = 1,
    AUDIT = 2,
    FILE_INHERIT = 1,
    INHERIT_ONLY = 8,
    IS_GROUP = 0x40,
    READ = 1,
};

static GByteArray *served;

ssize_t getxattr(const char *path, const char *name, void *value, size_t size)
{
    bool is_served = served && g_str_equal(name, "system.nfs4_acl");

    if (!is_served || served->len > size) {
        errno = is_served ? ERANGE : EOPNOTSUPP;
        return -1;
    }
    memcpy(value, served->data, served->len);
    return (ssize_t)served->len;
}

static void add_word(uint32_t word)
{
    word = GUINT32_TO_BE(word);
    g_byte_array_append(served, (const guint8 *)&word, sizeof word);
}

static void add_entry(uint32_t type, uint32_t flags, const char *name)
{
    guint length = (guint)strlen(name);

    add_word(type);
    add_word(flags);
    add_word(READ);
    add_word(length);
    g_byte_array_append(served, (const guint8 *)name, length);
    g_byte_array_append(served, (const guint8[3]){0}, -length % 4);
}

/* Serves a mode's three entries, and `copies` of another before the last of them. */
static void serve(uint32_t copies, uint32_t type, uint32_t flags, const char *name)
{
    g_clear_pointer(&served, g_byte_array_unref);
    served = g_byte_array_new();
    add_word(3 + copies);
    add_entry(ALLOW, 0, "OWNER@");
    add_entry(ALLOW, IS_GROUP, "GROUP@");
    for (uint32_t i = 0; i < copies; i++)
        add_entry(type, flags, name);
    add_entry(ALLOW, 0, "EVERYONE@");
}

static void only_a_name_that_decides_access_counts(void **state)
{
    static const struct {
        uint32_t type, flags;
        const char *name;
        bool exceeds;
    } cases[] = {
        {DENY, 0, "1001", true},
        {DENY, IS_GROUP | FILE_INHERIT, "staff@example.org", true},
        {ALLOW, 0, "1001", true},
        {DENY, 0, "OWNER@example.org", true},
        {DENY, 0, "NETWORK@", true},
        {DENY, IS_GROUP, "GROUP@", false},
        {DENY, FILE_INHERIT | INHERIT_ONLY, "1001", false},
        {AUDIT, 0, "1001", false},
    };

    assert_false(qfs_acl_exceeds_mode(0));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        serve(1, cases[i].type, cases[i].flags, cases[i].name);
        assert_int_equal(qfs_acl_exceeds_mode(0), cases[i].exceeds);
    }
}

static void one_that_cannot_be_read_whole_counts(void **state)
{
    serve(1000, AUDIT, 0, "1001");
    assert_true(qfs_acl_exceeds_mode(0));
    serve(0, 0, 0, NULL);
    assert_false(qfs_acl_exceeds_mode(0));
    while (served->len > sizeof(uint32_t)) {
        g_byte_array_set_size(served, served->len - 1);
        assert_true(qfs_acl_exceeds_mode(0));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_name_that_decides_access_counts),
        cmocka_unit_test(one_that_cannot_be_read_whole_counts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
