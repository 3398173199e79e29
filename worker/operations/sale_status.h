/* A sale's live status from PostgreSQL and Redis together, and the JSON form of a sale. */
#ifndef SK_WORKER_OPERATIONS_SALE_STATUS_H
#define SK_WORKER_OPERATIONS_SALE_STATUS_H

#include "worker/operations/sale_details.h"
#include "worker/operations/server_status.h"

typedef struct {
    sk_sale_details_t details;
    sk_counters_t counters; /* Redis's, or PostgreSQL's if those are unusable */
    int64_t orders_per_second;
    int64_t backlog_batch_count;
    sk_worker_summary_t workers;
    char unavailable_reason[SK_ERROR_SIZE]; /* why nginx cannot sell the sale; empty if it can */
} sk_sale_status_t;

/* Needs Redis to be configured. If it is down, that is `unavailable_reason` and not an error. */
[[nodiscard]] bool sk_get_sale_status(sk_operation_t *operation, uint32_t sale,
                                      sk_sale_status_t *status);

/* Returns the units of `item` that `counters` show as reserved and PostgreSQL has not stored. */
int64_t sk_count_pending_units(const sk_sale_details_t *details, const sk_counters_t *counters,
                               uint32_t item);

/* Each writes one object. A status has every member of the details, and the live values. */
void sk_sale_details_write_json(sk_json_t *json, const sk_sale_details_t *details);
void sk_sale_status_write_json(sk_json_t *json, const sk_sale_status_t *status);

#endif
