#include "fs/cli/metrics_server.h"

#include "codec/base/scope.h"
#include "fs/cli/command.h"
#include "fs/output/log.h"

#include <netdb.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    CLIENTS_MAX = 32, /* one more ends the oldest */
    REQUEST_SECONDS = 10,
};

typedef struct addrinfo addrinfo;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(addrinfo, freeaddrinfo)

static int listen_at(const struct addrinfo *place)
{
    qfs_autoclose int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (place->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, place->ai_addr, place->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0)
        return -1;
    return g_steal_fd(&fd);
}

static bool listen_on(const char *address, const char *host, const char *port, int *fd,
                      GError **error)
{
    g_autoptr(addrinfo) places = NULL;
    int failure = getaddrinfo(host, port, &(addrinfo){.ai_socktype = SOCK_STREAM}, &places);

    if (failure)
        return qfs_fail_as(error, EINVAL, "--listen %s: %s", address, gai_strerror(failure));
    for (const addrinfo *place = places; place && *fd < 0; place = place->ai_next)
        *fd = listen_at(place);
    return *fd >= 0 || qfs_fail_errno(error, "--listen %s: cannot listen there", address);
}

static bool open_listener(const char *address, int *fd, GError **error)
{
    const char *colon = strrchr(address, ':');

    if (!colon || !g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT16_MAX, NULL, NULL))
        return qfs_fail_usage(error, "--listen %s: give HOST:PORT, or :PORT for every address",
                              address);

    size_t length = (size_t)(colon - address);
    size_t bracket = length > 2 && *address == '[' && colon[-1] == ']';
    g_autofree char *host = g_strndup(address + bracket, length - 2 * bracket);

    /* IPv6's wildcard takes IPv4 too, but a machine may have no IPv6. */
    if (!*host && listen_on(address, "::", colon + 1, fd, NULL))
        return true;
    return listen_on(address, *host ? host : "0.0.0.0", colon + 1, fd, error);
}

/* Reads all of the head, since closing a socket with bytes unread would lose the reply. */
static bool read_request(int client, char *request, size_t capacity)
{
    size_t size = 0;

    do {
        ssize_t count = read(client, request + size, capacity - 1 - size);

        if (count <= 0)
            return false;
        size += (size_t)count;
        request[size] = '\0';
    } while (!strstr(request, "\n\r\n") && !strstr(request, "\n\n"));
    return true;
}

static bool answer(int client, void (*print)(const char *), const char *mount_point)
{
    char request[16384];

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(REQUEST_SECONDS);
    if (!read_request(client, request, sizeof request) || dup2(client, STDOUT_FILENO) < 0)
        return false;
    alarm(0);
    close(client);

    bool is_known =
        g_str_has_prefix(request, "GET /metrics ") || g_str_has_prefix(request, "GET /metrics?");

    printf("HTTP/1.0 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\r\n",
           is_known ? "200 OK" : "404 Not Found");
    if (is_known)
        print(mount_point);
    else
        puts("There is only GET /metrics.");
    return fflush(stdout) == 0;
}

/* Reaps the clients' processes that have ended, and makes room for one more. */
static void make_room(GQueue *clients)
{
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) > 0;)
        g_queue_remove(clients, GINT_TO_POINTER(ended));
    if (clients->length == CLIENTS_MAX)
        kill(GPOINTER_TO_INT(g_queue_pop_head(clients)), SIGKILL);
}

bool qfs_metrics_serve(const char *address, void (*print)(const char *mount_point),
                       const char *mount_point, GError **error)
{
    qfs_autoclose int listener = -1;
    GQueue clients = G_QUEUE_INIT;

    if (!open_listener(address, &listener, error))
        return false;
    for (;;) {
        qfs_autoclose int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

        if (client >= 0)
            make_room(&clients);

        pid_t child = client < 0 ? -1 : fork();

        if (child == 0) {
            qfs_fd_clear(&listener);
            _exit(!answer(client, print, mount_point));
        }
        if (child > 0) {
            g_queue_push_tail(&clients, GINT_TO_POINTER(child));
        } else if (errno != ECONNABORTED) {
            qfs_log("%s: cannot take a client: %s", address, g_strerror(errno));
            sleep(1);
        }
    }
}
