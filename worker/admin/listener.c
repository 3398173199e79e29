#include "worker/admin/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/base/text.h"
#include "worker/operations/display_text.h"

typedef struct {
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
        struct sockaddr_un local;
    };
    socklen_t len;
} socket_address_t;

static bool
parse_loopback_address(const char *text, socket_address_t *address)
{
    const char *colon = strrchr(text, ':');
    char host[INET6_ADDRSTRLEN + 2];
    uint64_t port = 0;

    if (colon == nullptr || !sk_text_parse_number(sk_text_from_string(colon + 1), 65535, &port) ||
        port == 0 ||
        !sk_text_copy_plain(host, sizeof(host), (sk_text_t){text, (size_t) (colon - text)})) {
        return false;
    }
    if (strcmp(host, "[::1]") == 0) {
        address->ipv6 = (struct sockaddr_in6){.sin6_family = AF_INET6,
                                              .sin6_port = htons((uint16_t) port),
                                              .sin6_addr = in6addr_loopback};
        address->len = sizeof(address->ipv6);
        return true;
    }
    address->ipv4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t) port)};
    address->len = sizeof(address->ipv4);
    return inet_pton(AF_INET, strcmp(host, "localhost") == 0 ? "127.0.0.1" : host,
                     &address->ipv4.sin_addr) == 1 &&
           ntohl(address->ipv4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static bool
parse_address(const char *text, socket_address_t *address)
{
    sk_text_t path = sk_text_from_string(text);

    if (!sk_text_skip_prefix(&path, "unix:")) {
        return parse_loopback_address(text, address);
    }
    address->local.sun_family = AF_UNIX;
    address->len = sizeof(address->local);
    return sk_text_copy_plain(address->local.sun_path, sizeof(address->local.sun_path), path);
}

/* Removes the socket file of a server that has gone. Any other file makes bind fail. */
static void
remove_stale_socket(const socket_address_t *address)
{
    struct stat status;
    int probe_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

    if (probe_fd < 0) {
        return;
    }
    if (lstat(address->local.sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
        connect(probe_fd, &address->any, address->len) != 0 && errno == ECONNREFUSED) {
        unlink(address->local.sun_path);
    }
    close(probe_fd);
}

int
sk_admin_open_listener(const char *text, sk_error_t *error)
{
    socket_address_t address = {};

    if (!parse_address(text, &address)) {
        sk_error_set(error, SK_ERROR_INVALID_INPUT, "listen",
                     "\"%s\" is neither a loopback address, as in 127.0.0.1:9146, nor unix:PATH; "
                     "put nginx in front for TLS and other machines",
                     sk_sanitize_string(text).text);
        return -1;
    }
    bool is_local = address.any.sa_family == AF_UNIX;
    if (is_local) {
        remove_stale_socket(&address);
    }
    /* Like a loopback port, the socket file is open to nginx's user; keys guard the requests. */
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, &address.any, address.len) == 0 &&
        (!is_local || chmod(address.local.sun_path, DEFFILEMODE) == 0) &&
        listen(fd, SOMAXCONN) == 0) {
        return fd;
    }
    sk_error_set(error, SK_ERROR_CONFLICT, "listen", "cannot listen on %s: %s", text,
                 strerror(errno));
    if (fd >= 0) {
        close(fd);
    }
    return -1;
}
