/*
 * Publishes messages: encodes all frames into one buffer, writes it, and waits for the confirms.
 *
 * amqp_basic_publish is not used, because it makes a system call per frame and blocks without a
 * timeout on a broker that has stopped reading.
 */
#include "clients/amqp/publish.h"

#include <inttypes.h>

#include "clients/amqp/confirms.h"
#include "clients/amqp/frames.h"
#include "clients/net/clock.h"
#include "clients/net/stream.h"

constexpr int HEARTBEAT_CHECK_INTERVAL_MS = 250;
constexpr size_t RETAINED_OUTPUT_MAX = 1 << 20;
/*
 * A channel that first uses a quorum queue just after its leader has failed gets nacks for as long
 * as that node is down, whereas a new channel finds the new leader. A full queue nacks on every
 * channel, so a nack replaces only a connection that is at least this old.
 */
constexpr int RECONNECT_ON_NACK_AGE_MS = 1000;

/*
 * Waits up to one interval for `events`, and handles incoming frames if they include POLLIN.
 * Returns false on cancellation, disconnection or the deadline.
 */
[[nodiscard]] static bool
wait_for_socket(sk_amqp_t *amqp, sk_confirms_t *confirms, short events)
{
    struct pollfd fds[2] = {{.fd = amqp_get_sockfd(amqp->connection), .events = events}};
    int64_t wake_ms = sk_get_monotonic_ms() + HEARTBEAT_CHECK_INTERVAL_MS;

    bool is_cancelled = !sk_net_wait(
        fds, 1, amqp->cancel_fd, wake_ms < confirms->deadline_ms ? wake_ms : confirms->deadline_ms);
    if ((events & POLLIN) != 0 && fds[0].revents != POLLOUT &&
        !sk_amqp_read_frames(amqp, confirms)) {
        return false;
    }
    return !is_cancelled && sk_get_monotonic_ms() < confirms->deadline_ms;
}

/* Encodes every publication into `amqp->output`, and assigns their sequence numbers. */
[[nodiscard]] static bool
encode_messages(sk_amqp_t *amqp, sk_confirms_t *confirms)
{
    size_t frame_size_max = (size_t) amqp_get_frame_max(amqp->connection);

    confirms->first_sequence_number = amqp->published_count + 1;
    sk_buf_clear(&amqp->output);
    for (size_t i = 0; i < confirms->count; i++) {
        sk_amqp_encode_message(&confirms->publications[i], confirms->first_sequence_number + i,
                               frame_size_max, &amqp->output);
    }
    if (amqp->output.failed) {
        sk_amqp_set_error(amqp,
                          "cannot encode %zu messages: out of memory, or an exchange name or "
                          "routing key is over 255 bytes",
                          confirms->count);
        return false;
    }
    amqp->published_count += confirms->count;
    return true;
}

/* Writes `amqp->output`. On failure it disconnects, because a partial frame may have been sent. */
[[nodiscard]] static bool
write_output(sk_amqp_t *amqp, sk_confirms_t *confirms, int64_t timeout_ms)
{
    sk_stream_t stream = {.fd = amqp_get_sockfd(amqp->connection), .session = amqp->tls_session};
    /* While it reads, librabbitmq may send a heartbeat, which would corrupt a partial frame. */
    short events = amqp->heartbeat_s == 0 ? POLLIN | POLLOUT : POLLOUT;

    for (size_t offset = 0; offset < amqp->output.len;) {
        ssize_t len =
            sk_stream_write(&stream, amqp->output.data + offset, amqp->output.len - offset);
        if (len < 0) {
            sk_amqp_set_error(amqp, "%s", stream.error);
            sk_amqp_drop_connection(amqp);
            return false;
        }
        if (len == 0 && !wait_for_socket(amqp, confirms, events)) {
            if (amqp->connection != nullptr && !amqp->blocked) {
                sk_amqp_set_error(amqp, "only %zu of %zu bytes were sent within %" PRId64 " ms",
                                  offset, amqp->output.len, timeout_ms);
            }
            sk_amqp_drop_connection(amqp);
            return false;
        }
        offset += (size_t) len;
    }
    return true;
}

static void
wait_for_confirms(sk_amqp_t *amqp, sk_confirms_t *confirms, int64_t timeout_ms)
{
    while (confirms->settled_count < confirms->count && wait_for_socket(amqp, confirms, POLLIN)) {
    }
    /* A blocked connection is kept, because only it receives connection.unblocked. */
    if (amqp->connection == nullptr || amqp->blocked) {
        return;
    }
    if (confirms->settled_count < confirms->count) {
        sk_amqp_set_error(amqp, "no confirm within %" PRId64 " ms for %zu of %zu messages",
                          timeout_ms, confirms->count - confirms->settled_count, confirms->count);
        sk_amqp_drop_connection(amqp);
    } else if (confirms->has_nack &&
               sk_get_monotonic_ms() - amqp->connected_ms >= RECONNECT_ON_NACK_AGE_MS) {
        sk_amqp_drop_connection(amqp);
    }
}

bool
sk_amqp_publish(sk_amqp_t *amqp, sk_publication_t *publications, size_t count, int64_t deadline_ms)
{
    sk_confirms_t confirms = {
        .publications = publications, .count = count, .deadline_ms = deadline_ms};

    for (size_t i = 0; i < count; i++) {
        publications[i].status = SK_PUBLISH_UNKNOWN;
    }
    if (count == 0 || !sk_amqp_ensure_connected(amqp)) {
        return count == 0;
    }
    int64_t timeout_ms = deadline_ms - sk_get_monotonic_ms();
    if (timeout_ms <= 0) {
        sk_amqp_set_error(amqp, "the deadline passed before publishing");
        return false;
    }
    if (encode_messages(amqp, &confirms) && write_output(amqp, &confirms, timeout_ms)) {
        wait_for_confirms(amqp, &confirms, timeout_ms);
    }
    if (amqp->output.capacity > RETAINED_OUTPUT_MAX) {
        sk_buf_free(&amqp->output);
    }

    bool confirmed = true;
    for (size_t i = 0; i < count; i++) {
        confirmed &= publications[i].status == SK_PUBLISH_CONFIRMED;
    }
    return confirmed;
}
