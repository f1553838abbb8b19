#include "tests/unit/ledgers.h"

#include "tests/unit/support.h"

#include <fcntl.h>
#include <sys/socket.h>

struct ledgers ledgers_make(void)
{
    struct ledgers ledgers = {qfs_ledger_make(), qfs_ledger_make()};
    int ends[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);
    ledgers.supervisor.socket = ends[0];
    ledgers.worker.socket = ends[1];
    return ledgers;
}

void ledgers_clear(struct ledgers *ledgers)
{
    qfs_ledger_clear(&ledgers->supervisor);
    qfs_ledger_clear(&ledgers->worker);
}

unsigned ledgers_count(struct ledgers *ledgers, enum qfs_ledger_table table)
{
    unsigned count = 0;

    assert_true(qfs_ledger_receive(&ledgers->supervisor));

    g_autoptr(GList) records = g_hash_table_get_keys(ledgers->supervisor.records);

    for (const GList *item = records; item; item = item->next)
        count += ((const struct qfs_ledger_record *)item->data)->key.table == table;
    return count;
}

void ledgers_fork(struct ledgers *ledgers)
{
    assert_true(qfs_ledger_receive(&ledgers->supervisor));

    g_autoptr(GList) records = g_hash_table_get_keys(ledgers->supervisor.records);

    g_hash_table_remove_all(ledgers->worker.records);
    for (const GList *item = records; item; item = item->next) {
        struct qfs_ledger_record copy = *(const struct qfs_ledger_record *)item->data;

        g_bytes_ref(copy.bytes);
        copy.fd = fcntl(copy.fd, F_DUPFD_CLOEXEC, 0);
        g_hash_table_add(ledgers->worker.records, g_memdup2(&copy, sizeof copy));
    }
}
