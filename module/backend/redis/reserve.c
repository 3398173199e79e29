/* The reservation of a group's purchases, in one transaction that also releases the buyer locks. */
#include "module/backend/redis/reserve.h"

#include <stdlib.h>

#include "clients/net/clock.h"
#include "clients/redis/reservation.h"
#include "core/model/purchase.h"
#include "core/protocol/message.h"
#include "module/backend/purchase_job.h"
#include "module/backend/redis/buyer_locks.h"

/* Assigns the order ids and fills `group->batch`, which stays empty on failure. */
[[nodiscard]] static bool
create_batch(sk_job_group_t *group)
{
    const unsigned char *random = sk_entropy_draw(group->entropy, group->jobs.count);
    sk_batch_t *batch = &group->batch;

    batch->epoch = group->sale->epoch;
    batch->entries = malloc(group->jobs.count * sizeof(sk_batch_entry_t));
    if (batch->entries == nullptr || random == nullptr) {
        return false;
    }
    for (sk_job_t *job = group->jobs.first; job != nullptr; job = job->next) {
        sk_order_t *order = &((sk_purchase_job_t *) job)->order;
        order->id = sk_id_create(group->sale->number, order->created_at_ms, random);
        random += SK_ID_RANDOM_BYTES;
        batch->entries[batch->count++] =
            (sk_batch_entry_t){*order, .result = SK_RESERVATION_UNKNOWN};
    }
    return true;
}

static void
build_reserve(sk_job_group_t *group)
{
    if (group->jobs.count > 0 && create_batch(group)) {
        group->reply_index.counters = sk_reservation_append(&group->pipeline, &group->batch);
    } else {
        sk_job_queue_splice(&group->completed_jobs, &group->jobs);
    }
    sk_buyer_locks_add_release_command(group);
}

/* `counters` are the values after the reservation. */
static void
set_outcomes(sk_job_group_t *group, const sk_counters_t *counters)
{
    const sk_batch_entry_t *entry = group->batch.entries;

    for (sk_job_t *job = group->jobs.first; job != nullptr; job = job->next, entry++) {
        sk_purchase_job_t *purchase = (sk_purchase_job_t *) job;

        if (entry->result == SK_RESERVATION_WON) {
            purchase->is_reserved = true;
        } else if (!sk_reservation_has_acquired_hold(&group->pipeline, group->reply_index.counters,
                                                     (size_t) (entry - group->batch.entries))) {
            /* Another order of this buyer has the hold, and the retry will return that order. */
            purchase->needs_retry = true;
            job->outcome = SK_BUSY;
        } else {
            sk_outcome_e refusal = sk_check_stock(group->sale, counters, &purchase->order);
            job->outcome = refusal != SK_OK ? refusal : SK_NOT_ENOUGH_STOCK;
            purchase->short_item = entry->order.lines[__builtin_ctz(~entry->partial_mask)].item;
            purchase->out_of_stock_at_ms = sk_get_monotonic_ms();
        }
    }
}

static const sk_redis_operation_t *
parse_reserve(sk_job_group_t *group)
{
    sk_purchase_job_t *first = (sk_purchase_job_t *) group->jobs.first;
    sk_batch_t *batch = &group->batch;
    sk_counters_t counters_after;

    /* With no job left, the sale may already be freed. */
    if (first == nullptr) {
        return nullptr;
    }
    if (!sk_reservation_evaluate(&group->pipeline, group->reply_index.counters, batch,
                                 &counters_after)) {
        return nullptr;
    }
    set_outcomes(group, &counters_after);

    first->batch_size = batch->count;
    sk_buf_t *message = &first->base.payload;
    sk_message_begin(message, sk_get_realtime_ms());
    sk_message_append_part(message, &(sk_part_t){.kind = SK_PART_ORDERS, .batch = *batch});
    if (!message->failed) {
        sk_job_queue_splice(&group->jobs_to_publish, &group->jobs);
    }
    return nullptr;
}

const sk_redis_operation_t sk_reserve_operation = {.build = build_reserve, .parse = parse_reserve};
