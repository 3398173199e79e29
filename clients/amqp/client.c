/* The RabbitMQ client's life cycle, and access to its connection for declaring and consuming. */
#include "clients/amqp/client.h"

#include <stdlib.h>

#include "clients/amqp/confirms.h"
#include "clients/amqp/connection.h"

constexpr int CLOSE_TIMEOUT_MS = 200;

sk_amqp_t *
sk_amqp_open(const sk_address_t *address, int heartbeat_s, int cancel_fd)
{
    sk_amqp_t *amqp = malloc(sizeof(*amqp));

    if (amqp != nullptr) {
        *amqp = (sk_amqp_t){.address = address, .heartbeat_s = heartbeat_s, .cancel_fd = cancel_fd};
    }
    return amqp;
}

void
sk_amqp_close(sk_amqp_t *amqp)
{
    if (amqp == nullptr) {
        return;
    }
    if (amqp->connection != nullptr) {
        if (!amqp->blocked) {
            sk_amqp_set_rpc_timeout(amqp, CLOSE_TIMEOUT_MS);
            amqp_connection_close(amqp->connection, AMQP_REPLY_SUCCESS);
        }
        amqp_destroy_connection(amqp->connection);
    }
    sk_buf_free(&amqp->output);
    free(amqp);
}

amqp_connection_state_t
sk_amqp_get_connection(const sk_amqp_t *amqp)
{
    return amqp->connection;
}

const char *
sk_amqp_get_error(const sk_amqp_t *amqp)
{
    return amqp->error;
}

int
sk_amqp_get_reply_code(const sk_amqp_t *amqp)
{
    return amqp->reply_code;
}

bool
sk_amqp_is_blocked(const sk_amqp_t *amqp)
{
    return amqp->blocked;
}

void
sk_amqp_reset_backoff(sk_amqp_t *amqp)
{
    amqp->backoff = (sk_backoff_t){};
}

void
sk_amqp_disconnect(sk_amqp_t *amqp, const char *reason)
{
    sk_amqp_set_error(amqp, "%s", reason);
    sk_amqp_drop_connection(amqp);
}

bool
sk_amqp_check_rpc(sk_amqp_t *amqp, const char *operation)
{
    return amqp->connection != nullptr &&
           sk_amqp_check_reply(amqp, operation, amqp_get_rpc_reply(amqp->connection));
}

bool
sk_amqp_ensure_connected(sk_amqp_t *amqp)
{
    return (sk_amqp_read_frames(amqp, &(sk_confirms_t){}) || sk_amqp_connect(amqp)) &&
           !amqp->blocked;
}
