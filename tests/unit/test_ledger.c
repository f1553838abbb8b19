#include "codec/base/scope.h"
#include "tests/unit/ledgers.h"
#include "tests/unit/support.h"

#include <fcntl.h>

static const struct qfs_ledger_key key = {QFS_LEDGER_SOURCE, 7, 1};

static void a_record_is_replaced_and_erased_by_its_whole_key(void **state)
{
    struct ledgers ledgers = ledgers_make();

    qfs_ledger_put(&ledgers.worker, key, "old", 4, -1);
    qfs_ledger_put(&ledgers.worker, key, "new", 4, -1);
    qfs_ledger_put(&ledgers.worker, (struct qfs_ledger_key){key.table, key.number, 2}, NULL, 0, -1);
    qfs_ledger_erase(&ledgers.worker,
                     (struct qfs_ledger_key){QFS_LEDGER_NODE, key.number, key.item});
    assert_int_equal(ledgers_count(&ledgers, QFS_LEDGER_SOURCE), 2);
    assert_string_equal(g_bytes_get_data(qfs_ledger_find(&ledgers.supervisor, key)->bytes, NULL),
                        "new");
    qfs_ledger_erase(&ledgers.worker, key);
    assert_int_equal(ledgers_count(&ledgers, QFS_LEDGER_SOURCE), 1);
    assert_null(qfs_ledger_find(&ledgers.supervisor, key));
    ledgers_clear(&ledgers);
}

static void a_descriptor_lives_as_long_as_its_record(void **state)
{
    struct ledgers ledgers = ledgers_make();
    int ends[2];
    char byte;

    assert_int_equal(pipe2(ends, O_NONBLOCK | O_CLOEXEC), 0);
    qfs_ledger_put(&ledgers.worker, key, NULL, 0, ends[1]);
    qfs_fd_clear(&ends[1]);
    assert_int_equal(ledgers_count(&ledgers, QFS_LEDGER_SOURCE), 1);
    assert_int_equal(read(ends[0], &byte, 1), -1);
    qfs_ledger_put(&ledgers.worker, key, NULL, 0, -1);
    assert_int_equal(ledgers_count(&ledgers, QFS_LEDGER_SOURCE), 1);
    assert_int_equal(read(ends[0], &byte, 1), 0);
    qfs_fd_clear(&ends[0]);
    ledgers_clear(&ledgers);
}

static void what_a_worker_sent_before_it_died_arrives(void **state)
{
    struct ledgers ledgers = ledgers_make();

    qfs_ledger_grant(&ledgers.worker, key, 42);
    qfs_fd_clear(&ledgers.worker.socket);
    assert_false(qfs_ledger_receive(&ledgers.supervisor));
    assert_int_equal(qfs_ledger_find(&ledgers.supervisor, key)->request, 42);
    ledgers_clear(&ledgers);
}

static void a_worker_learns_that_its_supervisor_has_gone(void **state)
{
    struct ledgers ledgers = ledgers_make();

    qfs_fd_clear(&ledgers.supervisor.socket);
    assert_false(qfs_ledger_put(&ledgers.worker, key, NULL, 0, -1));
    ledgers_clear(&ledgers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_is_replaced_and_erased_by_its_whole_key),
        cmocka_unit_test(a_descriptor_lives_as_long_as_its_record),
        cmocka_unit_test(what_a_worker_sent_before_it_died_arrives),
        cmocka_unit_test(a_worker_learns_that_its_supervisor_has_gone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
