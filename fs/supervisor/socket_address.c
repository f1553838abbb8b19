#include "fs/supervisor/socket_address.h"

#include <errno.h>
#include <glib.h>

bool qfs_socket_address_parse(struct qfs_socket_address *address, const char *text)
{
    *address = (struct qfs_socket_address){{AF_UNIX}};

    size_t length = g_strlcpy(address->name.sun_path, text, sizeof address->name.sun_path);

    if (*text == '@')
        *address->name.sun_path = '\0';
    address->size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    errno = ENAMETOOLONG;
    return length < sizeof address->name.sun_path;
}
