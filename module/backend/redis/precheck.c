/*
 * The precheck: locks the buyers, reads their orders and the counters, completes repeats and
 * refusals, and passes the remaining purchases to the reservation.
 */
#include "module/backend/redis/precheck.h"

#include "clients/net/clock.h"
#include "core/model/purchase.h"
#include "module/backend/redis/buyer_locks.h"
#include "module/backend/redis/buyer_state.h"
#include "module/backend/redis/reserve.h"

/* With less time before its deadline, a purchase would reserve a unit and still get 503. */
constexpr int PUBLISH_TIME_MS = 500;

static void
build_precheck(sk_job_group_t *group)
{
    sk_buyer_locks_add_acquire_commands(group);
    sk_buyer_state_add_commands(group);
}

/* Returns the order that `purchase` repeats, or null. */
static const sk_order_t *
find_repeated_order(const sk_purchase_job_t *purchase, const sk_buyer_state_t *buyer)
{
    if (buyer->has_hold && buyer->hold.state != SK_ORDER_PAID) {
        return &buyer->hold;
    }
    bool is_repeat = buyer->paid.units > 0 && !sk_id_equals(&purchase->after, &buyer->paid.latest);
    return is_repeat ? &buyer->latest_paid : nullptr;
}

/*
 * For a purchase that is not a repeat. Returns true if it proceeds to the reservation, and then
 * subtracts its units from `counters`.
 */
static bool
evaluate_purchase(sk_purchase_job_t *purchase, sk_counters_t *counters,
                  const sk_buyer_state_t *buyer, int64_t now_ms)
{
    sk_job_t *job = &purchase->base;
    sk_order_t *order = &purchase->order;
    uint32_t max_units = job->sale->max_units;

    if (buyer->has_hold || (max_units != 0 && buyer->paid.units + order->quantity > max_units)) {
        job->outcome = SK_LIMIT_REACHED;
        return false;
    }
    if (max_units != 0) {
        order->sequence = buyer->paid.units > 0 ? buyer->latest_paid.sequence + 1 : 1;
    }
    sk_outcome_e refusal = sk_purchase_precheck(
        job->sale, counters, buyer->has_past ? &buyer->past : nullptr, purchase->admission, order);
    if (!purchase->has_buyer_lock && (purchase->is_eligible || refusal == SK_OK)) {
        purchase->needs_retry = true;
        job->outcome = SK_BUSY;
        return false;
    }
    if (refusal != SK_OK) {
        job->outcome = refusal;
        purchase->short_item = (uint32_t) sk_find_short_item(job->sale, counters, order);
        return false;
    }
    if (now_ms + PUBLISH_TIME_MS > job->deadline_ms) {
        job->outcome = SK_BUSY;
        return false;
    }
    for (uint32_t i = 0; i < order->line_count; i++) {
        counters->left[order->lines[i].item] -= order->lines[i].quantity;
    }
    return true;
}

/* Leaves only the purchases to reserve in `group->jobs`. */
static void
evaluate_purchases(sk_job_group_t *group, sk_counters_t *counters)
{
    int64_t now_ms = sk_get_monotonic_ms();
    sk_job_queue_t jobs = {};

    sk_job_queue_splice(&jobs, &group->jobs);
    sk_purchase_job_t *purchase;
    for (size_t i = 0; (purchase = (sk_purchase_job_t *) sk_job_queue_pop(&jobs)) != nullptr; i++) {
        sk_buyer_state_t buyer;
        bool should_reserve = false;

        if (sk_buyer_state_parse(group, i, &buyer)) {
            const sk_order_t *repeated = find_repeated_order(purchase, &buyer);
            if (repeated == nullptr) {
                should_reserve = evaluate_purchase(purchase, counters, &buyer, now_ms);
            } else {
                purchase->order = *repeated;
                purchase->base.outcome = SK_REPEAT;
            }
            purchase->order.buyer_paid = buyer.paid;
        }
        sk_job_queue_push(should_reserve ? &group->jobs : &group->completed_jobs, &purchase->base);
    }
}

static const sk_redis_operation_t *
parse_precheck(sk_job_group_t *group)
{
    sk_counters_t counters;
    int64_t applied;

    if (sk_buyer_state_parse_counters(group, &counters, &applied)) {
        sk_buyer_locks_parse_conflicts(group);
        evaluate_purchases(group, &counters);
    } else {
        sk_job_queue_splice(&group->completed_jobs, &group->jobs);
    }
    /* The reservation also releases the locks, so it follows even if no purchase remains. */
    return group->buyer_locks.len > 0 ? &sk_reserve_operation : nullptr;
}

const sk_redis_operation_t sk_precheck_operation = {.build = build_precheck,
                                                    .parse = parse_precheck};
