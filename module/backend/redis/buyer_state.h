/* Commands that read each buyer's orders and the sale's counters, for operations that need both. */
#ifndef SK_MODULE_BACKEND_REDIS_BUYER_STATE_H
#define SK_MODULE_BACKEND_REDIS_BUYER_STATE_H

#include "module/backend/redis/operation.h"

/* Each order is set only if its flag is, and `latest_paid` only if `paid.units` is not zero. */
typedef struct {
    bool has_hold;
    bool has_past;
    sk_paid_summary_t paid;
    sk_order_t hold;
    sk_order_t past;
    sk_order_t latest_paid;
} sk_buyer_state_t;

void sk_buyer_state_add_commands(sk_job_group_t *group);

/* Reads the orders of the buyer of job `job_index`. Returns false if one cannot be decoded. */
[[nodiscard]] bool sk_buyer_state_parse(const sk_job_group_t *group, size_t job_index,
                                        sk_buyer_state_t *state);

/*
 * Reads the counters and the change log position `applied`. Returns false if either is missing:
 * Redis has then lost the sale, and an absent order proves nothing.
 */
[[nodiscard]] bool sk_buyer_state_parse_counters(const sk_job_group_t *group,
                                                 sk_counters_t *counters, int64_t *applied);

#endif
