#include "fs/supervisor/handover.h"

#include "codec/base/scope.h"
#include "fs/supervisor/socket_address.h"

#include <poll.h>
#include <sys/stat.h>

enum {
    /* A supervisor that waits to send keeps its worker waiting too. */
    SEND_PATIENCE_SECONDS = 5,
};

int qfs_handover_listen(const char *address, GError **error)
{
    qfs_autoclose int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct qfs_socket_address parsed;
    struct stat left_over;

    if (*address != '@' && lstat(address, &left_over) == 0 && S_ISSOCK(left_over.st_mode))
        unlink(address);
    if (listener >= 0 && qfs_socket_address_parse(&parsed, address) &&
        bind(listener, (struct sockaddr *)&parsed.name, parsed.size) == 0 &&
        listen(listener, SOMAXCONN) == 0)
        return g_steal_fd(&listener);
    qfs_error_set(error, errno, true, "%s: cannot listen there for a new qfs", address);
    return -1;
}

static bool is_own_user(int socket, pid_t *process)
{
    struct ucred peer = {0};
    bool is_known =
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0;

    *process = peer.pid;
    return is_known && peer.uid == geteuid();
}

bool qfs_handover_accept(struct qfs_ledger *peer, int listener, pid_t *process)
{
    qfs_autoclose int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    const struct timeval patience = {SEND_PATIENCE_SECONDS};
    pid_t caller;

    if (socket < 0 || !is_own_user(socket, &caller) ||
        setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0)
        return false;
    qfs_ledger_reset(peer);
    peer->socket = g_steal_fd(&socket);
    *process = caller;
    return true;
}

bool qfs_handover_connect(struct qfs_ledger *peer, const char *address, GError **error)
{
    struct qfs_socket_address parsed;

    qfs_ledger_reset(peer);
    peer->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (peer->socket < 0 || !qfs_socket_address_parse(&parsed, address) ||
        connect(peer->socket, (struct sockaddr *)&parsed.name, parsed.size) != 0)
        return qfs_fail_errno(
            error, "its qfs is too old, has another --socket, or has lost its supervisor: %s",
            address);
    return is_own_user(peer->socket, &(pid_t){0}) ||
           qfs_fail_as(error, EPERM, "it is another user's");
}

static struct qfs_ledger_key key_of(enum qfs_handover_word word)
{
    return (struct qfs_ledger_key){QFS_LEDGER_HANDOVER, word};
}

bool qfs_handover_say(const struct qfs_ledger *peer, enum qfs_handover_word word)
{
    return qfs_ledger_put(peer, key_of(word), NULL, 0, -1);
}

bool qfs_handover_send(const struct qfs_ledger *peer, GBytes *terms,
                       const struct qfs_ledger *ledger, int connection)
{
    return qfs_ledger_put(peer, key_of(QFS_HANDOVER_TERMS), g_bytes_get_data(terms, NULL),
                          g_bytes_get_size(terms), -1) &&
           qfs_ledger_copy(ledger, peer) &&
           qfs_ledger_put(peer, key_of(QFS_HANDOVER_END), NULL, 0, connection);
}

struct qfs_ledger_record *qfs_handover_take(struct qfs_ledger *peer, enum qfs_handover_word word)
{
    struct qfs_ledger_record *record = qfs_ledger_find(peer, key_of(word));

    if (record)
        g_hash_table_steal(peer->records, record);
    return record;
}

struct qfs_ledger_record *qfs_handover_await(struct qfs_ledger *peer, enum qfs_handover_word word,
                                             int seconds)
{
    struct pollfd event = {peer->socket, POLLIN};

    while (!qfs_ledger_find(peer, key_of(word)) &&
           poll(&event, 1, seconds < 0 ? -1 : seconds * 1000) != 0 && qfs_ledger_receive(peer))
        continue;
    return qfs_handover_take(peer, word);
}
