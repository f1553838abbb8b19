#include "fs/supervisor/ledger.h"

#include "codec/base/scope.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

enum {
    /* Room for a few paths and an error that quotes a few names. */
    RECORD_BYTES_MAX = 128 << 10,
    CLOSE_PATIENCE_US = 10 * 1000,
};

struct header {
    struct qfs_ledger_key key;
    uint64_t erase, request;
};

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static guint key_hash(const void *pointer)
{
    const struct qfs_ledger_key *key = pointer;

    return (guint)(key->number + key->table + key->item * 31);
}

static gboolean key_equal(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct qfs_ledger_key)) == 0;
}

void qfs_ledger_record_free(void *pointer)
{
    struct qfs_ledger_record *record = pointer;

    g_bytes_unref(record->bytes);
    qfs_fd_clear(&record->fd);
    g_free(record);
}

struct qfs_ledger qfs_ledger_make(void)
{
    return (struct qfs_ledger){
        -1, g_hash_table_new_full(key_hash, key_equal, qfs_ledger_record_free, NULL)};
}

void qfs_ledger_clear(struct qfs_ledger *ledger)
{
    qfs_fd_clear(&ledger->socket);
    g_hash_table_unref(ledger->records);
}

void qfs_ledger_reset(struct qfs_ledger *ledger)
{
    qfs_fd_clear(&ledger->socket);
    g_hash_table_remove_all(ledger->records);
}

struct qfs_ledger_record *qfs_ledger_find(const struct qfs_ledger *ledger,
                                          struct qfs_ledger_key key)
{
    return g_hash_table_lookup(ledger->records, &key);
}

static bool send_record(int socket, struct header header, const void *bytes, size_t size, int fd)
{
    struct iovec parts[] = {{&header, sizeof header}, {(void *)bytes, MIN(size, RECORD_BYTES_MAX)}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = G_N_ELEMENTS(parts)};
    union control control = {.bytes = {0}};

    if (fd >= 0) {
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(control.bytes + CMSG_LEN(0), &fd, sizeof fd);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) >= 0;
}

bool qfs_ledger_put(const struct qfs_ledger *ledger, struct qfs_ledger_key key, const void *bytes,
                    size_t size, int fd)
{
    return send_record(ledger->socket, (struct header){key, false}, bytes, size, fd);
}

bool qfs_ledger_erase(const struct qfs_ledger *ledger, struct qfs_ledger_key key)
{
    return send_record(ledger->socket, (struct header){key, true}, NULL, 0, -1);
}

bool qfs_ledger_grant(const struct qfs_ledger *ledger, struct qfs_ledger_key key, uint64_t request)
{
    return send_record(ledger->socket, (struct header){key, false, request}, NULL, 0, -1);
}

static void *close_descriptor(void *fd)
{
    close(GPOINTER_TO_INT(fd));
    return NULL;
}

/*
 * Closing a file may wait for its store, and every worker thread would soon wait for the ledger.
 * The descriptor is gone before that wait, and must be before a worker is forked.
 */
static void close_without_waiting(int fd)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, close_descriptor, GINT_TO_POINTER(fd)) != 0) {
        close(fd);
        return;
    }
    do {
        struct timespec deadline = qfs_deadline_in(CLOSE_PATIENCE_US);

        if (pthread_timedjoin_np(thread, NULL, &deadline) == 0)
            return;
    } while (fcntl(fd, F_GETFD) >= 0);
    pthread_detach(thread);
}

static void drop_record(struct qfs_ledger *ledger, struct qfs_ledger_key key)
{
    struct qfs_ledger_record *record = qfs_ledger_find(ledger, key);

    if (record && record->fd >= 0 && key.table == QFS_LEDGER_SOURCE)
        close_without_waiting(g_steal_fd(&record->fd));
    g_hash_table_remove(ledger->records, &key);
}

bool qfs_ledger_receive(struct qfs_ledger *ledger)
{
    static char bytes[RECORD_BYTES_MAX];

    for (;;) {
        struct header header;
        union control control;
        struct iovec parts[] = {{&header, sizeof header}, {bytes, sizeof bytes}};
        struct msghdr message = {.msg_iov = parts,
                                 .msg_iovlen = G_N_ELEMENTS(parts),
                                 .msg_control = &control,
                                 .msg_controllen = sizeof control};
        ssize_t size = recvmsg(ledger->socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

        if (size < (ssize_t)sizeof header)
            return size < 0 && (errno == EAGAIN || errno == EINTR);
        drop_record(ledger, header.key);
        if (header.erase)
            continue;

        struct qfs_ledger_record record = {
            header.key, g_bytes_new(bytes, (size_t)size - sizeof header), -1, header.request};

        if (message.msg_controllen >= CMSG_LEN(sizeof record.fd))
            memcpy(&record.fd, control.bytes + CMSG_LEN(0), sizeof record.fd);
        g_hash_table_add(ledger->records, g_memdup2(&record, sizeof record));
    }
}

bool qfs_ledger_copy(const struct qfs_ledger *ledger, const struct qfs_ledger *other)
{
    GHashTableIter all;
    bool ok = true;

    g_hash_table_iter_init(&all, ledger->records);
    for (void *pointer; ok && g_hash_table_iter_next(&all, &pointer, NULL);) {
        const struct qfs_ledger_record *record = pointer;

        ok = record->key.table == QFS_LEDGER_PHASE ||
             send_record(other->socket, (struct header){record->key, false, record->request},
                         g_bytes_get_data(record->bytes, NULL), g_bytes_get_size(record->bytes),
                         record->fd);
    }
    return ok;
}
