/*
 * Changes an existing sale. Each operation commits to PostgreSQL, relays the change to Redis, and
 * returns the sale in `result` once every nginx has had time to see it. All need Redis. After
 * SK_ERROR_PENDING the change is committed, and a worker completes it.
 */
#ifndef SK_WORKER_OPERATIONS_SALE_CHANGE_H
#define SK_WORKER_OPERATIONS_SALE_CHANGE_H

#include "worker/operations/sale_config.h"
#include "worker/operations/sale_details.h"

/*
 * Changes what `input` gives. Also needs RabbitMQ, because lowering stock rebuilds the sale. Fails
 * with SK_ERROR_PARTIAL_RESULT if orders in flight kept an item above its requested stock.
 */
[[nodiscard]] bool sk_update_sale(sk_operation_t *operation, uint32_t sale,
                                  const sk_sale_input_t *input, sk_sale_details_t *result);

/* With `hold_expiry`, no unpaid order expires until the sale is resumed. */
[[nodiscard]] bool sk_pause_sale(sk_operation_t *operation, uint32_t sale, bool hold_expiry,
                                 sk_sale_details_t *result);

[[nodiscard]] bool sk_resume_sale(sk_operation_t *operation, uint32_t sale,
                                  sk_sale_details_t *result);

[[nodiscard]] bool sk_end_sale(sk_operation_t *operation, uint32_t sale, sk_sale_details_t *result);

/* Loads the sale into a new epoch. Also needs RabbitMQ and a running worker. */
[[nodiscard]] bool sk_rebuild_sale(sk_operation_t *operation, uint32_t sale,
                                   sk_sale_details_t *result);

#endif
