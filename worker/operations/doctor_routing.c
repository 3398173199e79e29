#include "worker/operations/doctor_routing.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "clients/net/clock.h"
#include "core/protocol/probe.h"
#include "generated/sql.h"
#include "worker/amqp/broker.h"

/* A quorum queue accepts a few messages beyond its limit before its publisher hears of it. */
constexpr int OVERFLOW_PROBE_COUNT = 10;

const char *
sk_doctor_get_broker_advice(const sk_amqp_t *amqp)
{
    if (sk_amqp_is_blocked(amqp)) {
        return "clear the memory or disk alarm that `rabbitmq-diagnostics alarms` shows";
    }
    switch (sk_amqp_get_reply_code(amqp)) {
    case AMQP_NOT_FOUND:
        return "run `seckill migrate`";
    case AMQP_ACCESS_REFUSED:
        return "let this user configure, write and read ^seckill, and write to amq.default";
    case AMQP_PRECONDITION_FAILED:
        return "another program declared it: give seckill a virtual host of its own, run "
               "`seckill migrate` there, and move any waiting messages over with a shovel";
    default:
        return "the broker is overloaded, failing or cut off from its peers: check its free disk "
               "space, its log and `rabbitmqctl cluster_status`";
    }
}

static void
report_lost_routes(sk_doctor_t *doctor, const PGresult *sales, const sk_publication_t *probes)
{
    bool is_conclusive = true;

    for (int row = 0; row < PQntuples(sales); row++) {
        is_conclusive &= probes[row].status >= SK_PUBLISH_UNROUTED;
        if (probes[row].status == SK_PUBLISH_UNROUTED) {
            sk_doctor_report(doctor,
                             (sk_check_t){"routes", SK_SEVERITY_FAILURE,
                                          "run `seckill sale rebuild` on it, and check again"},
                             false, "sale %s has lost its route",
                             sk_db_get_text(sales, row, "name").data);
        }
    }
    if (!is_conclusive) {
        const sk_amqp_t *amqp = doctor->connections->amqp;
        sk_doctor_report(
            doctor, (sk_check_t){"routes", SK_SEVERITY_FAILURE, sk_doctor_get_broker_advice(amqp)},
            false, "%s", sk_amqp_get_error(amqp));
    }
}

/* A worker detects a missing binding only after orders have failed to publish. */
void
sk_doctor_check_routes(sk_doctor_t *doctor)
{
    PGresult *sales = sk_db_query(&doctor->connections->db, sk_sql_sales_select_open, SK_NO_VALUES);
    size_t count = (size_t) PQntuples(sales);
    sk_name_t *keys = calloc(count + 1, sizeof(*keys));
    sk_publication_t *probes = calloc(count + 1, sizeof(*probes));
    char storage[SK_PROBE_SIZE_MAX];
    sk_buf_t message = SK_BUF_ON(storage);

    sk_probe_encode(&message, 0, sk_get_realtime_ms());
    if (keys == nullptr || probes == nullptr) {
        sk_doctor_report_call(doctor, "routes", sk_fail("out of memory"), "check again");
    } else if (sales != nullptr) {
        for (int row = 0; row < PQntuples(sales); row++) {
            keys[row] =
                sk_format_epoch_routing_key((uint32_t) sk_db_get_number(sales, row, "number"),
                                            (uint32_t) sk_db_get_number(sales, row, "epoch"));
            probes[row] = (sk_publication_t){SK_AMQP_EXCHANGE, keys[row].text,
                                             .body = sk_buf_get_text(&message)};
        }
        if (sk_broker_publish(doctor->connections->amqp, probes, count)) {
            sk_doctor_report_call(doctor, "routes", true, nullptr);
        } else {
            report_lost_routes(doctor, sales, probes);
        }
    }
    free(probes);
    free(keys);
    PQclear(sales);
}

/*
 * AMQP does not show policies, so this overfills a temporary queue. Its name begins like that of a
 * sales queue, so that the same policies match.
 */
void
sk_doctor_check_overflow_policy(sk_doctor_t *doctor)
{
    sk_amqp_t *amqp = doctor->connections->amqp;
    char name[sizeof(sk_name_t) + 16];
    sk_publication_t probe = {"", name, .body = sk_text_from_string("doctor")};

    snprintf(name, sizeof(name), "%s%d", sk_format_queue_name(0).text, (int) getpid());
    bool is_accepted = sk_broker_declare_overflow_probe(amqp, name);
    for (int i = 0; is_accepted && i < OVERFLOW_PROBE_COUNT; i++) {
        is_accepted = sk_broker_publish(amqp, &probe, 1);
    }
    if (is_accepted) {
        sk_doctor_report(doctor,
                         (sk_check_t){"policy", SK_SEVERITY_FAILURE,
                                      "exclude ^seckill\\. from the policy that sets `overflow`; "
                                      "`rabbitmqctl list_queues name policy` names it"},
                         false, "a policy makes a full queue drop its oldest orders and payments");
    } else if (probe.status == SK_PUBLISH_REFUSED) {
        sk_doctor_report_call(doctor, "policy", true, nullptr);
    } else {
        /* The broker may limit the number of queues. */
        sk_doctor_report(doctor,
                         (sk_check_t){"policy", SK_SEVERITY_WARNING,
                                      "check `rabbitmqctl list_queues name policy` instead"},
                         false, "%s", sk_get_error());
    }
    sk_amqp_reset_backoff(amqp);
    /* If this fails, the queue expires. */
    (void) sk_broker_delete_queue(amqp, name);
    sk_amqp_reset_backoff(amqp);
}
