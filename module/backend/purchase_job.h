/*
 * A purchase, which passes through three operations without returning to the event loop:
 * redis/precheck.c, redis/reserve.c and amqp/publish_orders.c.
 */
#ifndef SK_MODULE_BACKEND_PURCHASE_JOB_H
#define SK_MODULE_BACKEND_PURCHASE_JOB_H

#include "core/model/purchase.h"
#include "module/backend/job.h"

typedef struct {
    sk_job_t base; /* in the first job of a reserved batch, `payload` is the batch's message */

    /* Input. For SK_REPEAT, `order` is replaced by the buyer's existing order. */
    sk_order_t order;
    sk_id_t after; /* as in sk_purchase_t */
    sk_admission_t admission;
    bool is_eligible; /* false if the sale cache predicts a refusal */

    /* State between operations. */
    bool has_buyer_lock;
    bool is_reserved; /* the broker's confirm makes the outcome SK_ACCEPTED */

    /* Output. */
    bool needs_retry;    /* with SK_BUSY: the buyer has a concurrent request, or stock returned */
    uint32_t short_item; /* with SK_NOT_ENOUGH_STOCK */
    uint32_t batch_size; /* nonzero in the first job of a reserved batch */
    int64_t out_of_stock_at_ms; /* when the reservation found no stock for it; otherwise zero */
} sk_purchase_job_t;

#endif
