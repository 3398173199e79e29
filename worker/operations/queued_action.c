#include "worker/operations/queued_action.h"

#include "clients/net/clock.h"
#include "worker/amqp/broker.h"

bool
sk_apply_through_queue(sk_operation_t *operation, const sk_part_t *part, const char *noun,
                       sk_applied_check_f *check_applied, void *context)
{
    const char *reason;

    if (!sk_broker_send(operation->connections->amqp, part, 1)) {
        return sk_operation_fail(operation, SK_ERROR_UNAVAILABLE,
                                 "RabbitMQ did not confirm the %s; it is safe to try again: %s",
                                 noun, sk_get_error());
    }
    /* Retries after a failed query too, since PostgreSQL may be failing over. */
    int64_t started_at_ms = sk_get_monotonic_ms();
    do {
        bool is_applied = false;
        bool is_checked = check_applied(&operation->connections->db, context, &is_applied);
        if (is_checked && is_applied) {
            return true;
        }
        reason = is_checked ? "no worker has reached it yet" : sk_get_error();
    } while (sk_operation_wait_to_retry(operation, started_at_ms, reason));
    return sk_operation_fail(operation, SK_ERROR_PENDING,
                             "the %s is queued, and `seckill worker` will apply it: %s", noun,
                             reason);
}
