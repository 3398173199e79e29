/* Replaces one buyer's id in PostgreSQL and Redis, while the sales keep selling. */
#ifndef SK_WORKER_OPERATIONS_BUYER_ERASE_H
#define SK_WORKER_OPERATIONS_BUYER_ERASE_H

#include "worker/operations/operation.h"

/*
 * Needs Redis. Sets `order_count` to the number of orders that it changed. Fails with
 * SK_ERROR_CONFLICT while one of the buyer's orders is open or due a refund. After any other
 * failure, a repeat completes the erasure. No error message contains a valid `buyer`.
 */
[[nodiscard]] bool sk_erase_buyer(sk_operation_t *operation, sk_text_t buyer, int64_t *order_count);

/* Writes the result of an erasure or an anonymization. */
void sk_erasure_write_json(sk_json_t *json, int64_t order_count);

#endif
