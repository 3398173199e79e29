/*
 * Deletes or anonymizes a sale. Both first end it and remove it from Redis, which needs Redis,
 * RabbitMQ and, unless the sale is retired, a running worker. Both can be repeated after a failure.
 */
#ifndef SK_WORKER_OPERATIONS_SALE_DISPOSAL_H
#define SK_WORKER_OPERATIONS_SALE_DISPOSAL_H

#include "worker/operations/operation.h"

/* Fails with SK_ERROR_CONFLICT if the sale has payments or open orders, and is no test sale. */
[[nodiscard]] bool sk_delete_sale(sk_operation_t *operation, uint32_t sale);

void sk_deletion_write_json(sk_json_t *json, const char *sale_name);

/*
 * Replaces every buyer's id, and sets `order_count` to the number of orders that it changed. Fails
 * with SK_ERROR_CONFLICT unless the sale has ended, and has no open order and no refund due.
 */
[[nodiscard]] bool sk_anonymize_sale(sk_operation_t *operation, uint32_t sale,
                                     int64_t *order_count);

#endif
