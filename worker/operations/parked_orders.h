/*
 * Replays parked orders whose epoch has closed. The consumer would discard them, and storing them
 * in a sale that is selling could take the units of an order that has received 202. They are
 * therefore stored during a rebuild, between its barrier and its load.
 */
#ifndef SK_WORKER_OPERATIONS_PARKED_ORDERS_H
#define SK_WORKER_OPERATIONS_PARKED_ORDERS_H

#include "core/base/list.h"
#include "worker/operations/operation.h"

/* Zero-initialize, except for `operation`. */
typedef struct {
    sk_operation_t *operation;
    SK_LIST(uint32_t) stopped_sales; /* sorted */
    int64_t rejected_count;
} sk_order_replay_t;

/*
 * Copies the readable message `body` to `out`. For each batch of a closed epoch, stops its sale
 * after a barrier and gives the batch the new epoch.
 */
[[nodiscard]] bool sk_order_replay_prepare(sk_order_replay_t *replay, sk_text_t body,
                                           sk_buf_t *out);

/* Once `body` is published, waits for its batches of stopped sales, and reports rejected orders. */
[[nodiscard]] bool sk_order_replay_await(sk_order_replay_t *replay, sk_text_t body);

/* Lets the stopped sales sell again, and frees `replay`. Returns `succeeded`, unless that fails. */
[[nodiscard]] bool sk_order_replay_finish(sk_order_replay_t *replay, bool succeeded);

#endif
