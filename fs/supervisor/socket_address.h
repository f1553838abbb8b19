#pragma once

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

struct qfs_socket_address {
    struct sockaddr_un name;
    socklen_t size;
};

/* Of a path, or of "@" and a name in the abstract namespace. Sets errno if it is too long. */
bool qfs_socket_address_parse(struct qfs_socket_address *address, const char *text);
