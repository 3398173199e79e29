/* The order lookup: a buyer's hold or, without one, their latest paid or closed order. */
#include "module/backend/redis/order_lookup.h"

#include "module/backend/redis/buyer_state.h"

/* Returns null if the buyer has no order. Ids sort by time. */
static const sk_order_t *
select_current_order(const sk_buyer_state_t *state)
{
    if (state->has_hold) {
        return &state->hold;
    }
    if (state->has_past && sk_compare_ids(&state->past.id, &state->paid.latest) > 0) {
        return &state->past;
    }
    return state->paid.units > 0 ? &state->latest_paid : nullptr;
}

static const sk_redis_operation_t *
parse_order_lookup(sk_job_group_t *group)
{
    sk_counters_t counters;
    int64_t applied;
    size_t index = 0;

    if (!sk_buyer_state_parse_counters(group, &counters, &applied)) {
        return nullptr;
    }
    for (sk_job_t *job = group->jobs.first; job != nullptr; job = job->next, index++) {
        sk_order_lookup_job_t *lookup = (sk_order_lookup_job_t *) job;
        sk_buyer_state_t state;

        if (!sk_buyer_state_parse(group, index, &state)) {
            continue;
        }
        const sk_order_t *order = select_current_order(&state);
        lookup->applied = applied;
        job->outcome = order == nullptr ? SK_NO_ORDER : SK_OK;
        if (order != nullptr) {
            lookup->order = *order;
            lookup->order.buyer_paid = state.paid;
        }
    }
    return nullptr;
}

const sk_redis_operation_t sk_order_lookup_operation = {.build = sk_buyer_state_add_commands,
                                                        .parse = parse_order_lookup};
