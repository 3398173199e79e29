/* Checks RabbitMQ. Each failure's advice follows from the broker's reply, and discards no message.
 */
#include "worker/operations/doctor_broker.h"

#include <inttypes.h>

#include "clients/net/clock.h"
#include "core/base/text.h"
#include "worker/amqp/broker.h"
#include "worker/operations/doctor_routing.h"
#include "worker/operations/server_status.h"

constexpr int PROBE_TIMEOUT_MS = 2000;

/* Versions are major * 1000 + minor. */
constexpr uint64_t VERSION_MIN = 3'010;
constexpr uint64_t DISCONNECTED_TIMEOUT_VERSION = 4'003;

typedef struct {
    sk_doctor_t *doctor;
    sk_amqp_t *amqp;
    uint64_t version;
    bool can_publish;
    bool has_timed_out; /* further requests would each wait for their timeout too */
} broker_check_t;

/* Reports the result of a request, and allows the next one although an error has disconnected. */
static bool
report_request(broker_check_t *check, const char *name, bool succeeded)
{
    sk_amqp_reset_backoff(check->amqp);
    check->has_timed_out |= !succeeded && sk_amqp_get_reply_code(check->amqp) == 0;
    return sk_doctor_report_call(check->doctor, name, succeeded,
                                 sk_doctor_get_broker_advice(check->amqp));
}

static void
check_version(broker_check_t *check)
{
    const amqp_table_t *properties =
        amqp_get_server_properties(sk_amqp_get_connection(check->amqp));
    sk_text_t version = sk_text_from_string("unknown");
    uint64_t major = 0;
    uint64_t minor = 0;

    for (int i = 0; i < properties->num_entries; i++) {
        const amqp_table_entry_t *entry = &properties->entries[i];
        if (sk_text_equals_string((sk_text_t){entry->key.bytes, entry->key.len}, "version") &&
            entry->value.kind == AMQP_FIELD_KIND_UTF8) {
            version = (sk_text_t){entry->value.value.bytes.bytes, entry->value.value.bytes.len};
        }
    }
    sk_text_t rest = version;
    if (sk_text_parse_number(sk_text_split(&rest, '.'), UINT32_MAX, &major) &&
        sk_text_parse_number(sk_text_split(&rest, '.'), 999, &minor)) {
        check->version = major * 1000 + minor;
    }
    sk_doctor_report(check->doctor,
                     (sk_check_t){"version", SK_SEVERITY_FAILURE,
                                  "use RabbitMQ 3.10 or later, whose quorum queues can delay"},
                     check->version >= VERSION_MIN, "%.*s", (int) version.len, version.data);
}

/* The routing key is unbound, so success is a return. */
static bool
can_publish(sk_amqp_t *amqp, const char *exchange)
{
    sk_publication_t probe = {exchange, "seckill.doctor", .body = sk_text_from_string("doctor")};

    return sk_amqp_publish(amqp, &probe, 1, sk_get_monotonic_ms() + PROBE_TIMEOUT_MS) ||
           probe.status == SK_PUBLISH_UNROUTED || sk_fail("%s", sk_amqp_get_error(amqp));
}

/* Only a publisher is notified of an alarm, which then blocks its connection. */
static void
check_publishing(broker_check_t *check)
{
    check->can_publish = can_publish(check->amqp, "") && can_publish(check->amqp, SK_AMQP_EXCHANGE);
    bool is_blocked = sk_amqp_is_blocked(check->amqp);

    report_request(check, "publishing", check->can_publish);
    if (is_blocked) {
        sk_amqp_disconnect(check->amqp, "blocked by a resource alarm");
        sk_amqp_reset_backoff(check->amqp);
        check->has_timed_out = false;
    }
}

static const char *
get_consumer_advice(sk_doctor_t *doctor)
{
    sk_worker_summary_t workers;

    return sk_fetch_worker_summary(&doctor->connections->db, &workers) && workers.worker_count > 0
               ? "a worker is running but has not subscribed: read its log, and check that its "
                 "SECKILL_AMQP_URL names this virtual host"
               : "start `seckill worker`; if one is running, read its log";
}

/* A queue without a leader reports no consumers, so the count is used only after a confirm. */
static bool
check_sales_queue(broker_check_t *check, uint32_t queue)
{
    sk_name_t name = sk_format_queue_name(queue);
    sk_queue_size_t size;

    if (!sk_broker_get_queue_size(check->amqp, name.text, &size)) {
        return report_request(check, name.text, false);
    }
    if (check->can_publish && !sk_broker_probe_queue(check->amqp, queue, PROBE_TIMEOUT_MS)) {
        sk_amqp_reset_backoff(check->amqp);
        return sk_doctor_report_call(
            check->doctor, name.text, false,
            "the broker cannot store its messages: check the broker's free disk space and log, "
            "`rabbitmq-queues quorum_status` for a leader, and whether the queue is full");
    }
    const char *advice = !check->can_publish  ? "fix `publishing` above, and check again"
                         : size.consumers > 0 ? nullptr
                                              : get_consumer_advice(check->doctor);
    sk_doctor_report(check->doctor, (sk_check_t){name.text, SK_SEVERITY_FAILURE, advice},
                     size.consumers > 0, "consumers: %" PRId64 "; messages waiting: %" PRId64,
                     size.consumers, size.messages);
    return true;
}

/* Returns whether every queue exists and accepts messages. */
static bool
check_queues(broker_check_t *check)
{
    sk_queue_size_t size;
    bool are_usable = true;

    for (uint32_t queue = 0; queue < SK_QUEUE_COUNT && !check->has_timed_out; queue++) {
        are_usable &= check_sales_queue(check, queue);
    }
    if (!check->has_timed_out &&
        !sk_broker_get_queue_size(check->amqp, SK_EVENTS_EXCHANGE, &size)) {
        are_usable = report_request(check, SK_EVENTS_EXCHANGE, false);
    }
    if (check->has_timed_out) {
        return false;
    }
    if (!sk_broker_get_queue_size(check->amqp, SK_PARKED_QUEUE, &size)) {
        return report_request(check, SK_PARKED_QUEUE, false);
    }
    sk_doctor_report(
        check->doctor,
        (sk_check_t){SK_PARKED_QUEUE, SK_SEVERITY_WARNING, "see `seckill parked list`"},
        size.messages == 0, "messages: %" PRId64, size.messages);
    return are_usable;
}

/* AMQP reveals a queue's type and limits only by rejecting a different declaration. */
static void
check_topology(broker_check_t *check)
{
    bool is_equivalent = true;
    bool lacks_timeout = false;

    for (uint32_t i = 0; i < SK_QUEUE_COUNT + 2 && !check->has_timed_out; i++) {
        bool is_declared = i < SK_QUEUE_COUNT    ? sk_broker_declare_sales_queue(check->amqp, i)
                           : i == SK_QUEUE_COUNT ? sk_broker_declare_events_queue(check->amqp)
                                                 : sk_broker_declare_parked_queue(check->amqp);
        is_equivalent &= is_declared || report_request(check, "topology", false);
        lacks_timeout |= i < SK_QUEUE_COUNT && sk_broker_lacks_disconnected_timeout(i);
    }
    if (is_equivalent) {
        report_request(check, "topology", true);
    }
    if (lacks_timeout && check->version >= DISCONNECTED_TIMEOUT_VERSION) {
        sk_doctor_report(check->doctor,
                         (sk_check_t){"takeover", SK_SEVERITY_WARNING,
                                      "make sure that every node has rabbitmq-4.3.conf in conf.d"},
                         false,
                         "the queues have no x-consumer-disconnected-timeout, so by default a lost "
                         "node keeps its consumers for 60 s");
    }
}

void
sk_doctor_check_broker(sk_doctor_t *doctor)
{
    broker_check_t check = {doctor, .amqp = doctor->connections->amqp};

    if (!sk_doctor_report_call(doctor, "connection", sk_broker_connect(check.amqp),
                               "check that it is running, and SECKILL_AMQP_URL")) {
        return;
    }
    check_version(&check);
    check_publishing(&check);
    if (!check_queues(&check)) {
        return;
    }
    check_topology(&check);
    if (check.can_publish && !check.has_timed_out) {
        sk_doctor_check_overflow_policy(doctor);
        sk_doctor_check_routes(doctor);
    }
}
