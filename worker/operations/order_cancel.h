/* Cancels an order through its sale's queue, and waits for a worker to apply that. */
#ifndef SK_WORKER_OPERATIONS_ORDER_CANCEL_H
#define SK_WORKER_OPERATIONS_ORDER_CANCEL_H

#include "worker/operations/operation.h"

typedef struct {
    char id[SK_ID_TEXT_LEN + 1];
    sk_order_state_e state;
    bool is_refund_due; /* the order had been paid */
    bool is_restocked;  /* its units are back on sale, rather than written off */
} sk_cancel_result_t;

/* Fails with SK_ERROR_INVALID_INPUT for the field "id". */
[[nodiscard]] bool sk_parse_order_id(const char *text, sk_id_t *id, sk_error_t *error);

/*
 * Needs RabbitMQ. `restock` puts a paid order's units back on sale. Fails with
 * SK_ERROR_PARTIAL_RESULT if an earlier, still queued cancel had a different `restock`.
 */
[[nodiscard]] bool sk_cancel_order(sk_operation_t *operation, const sk_id_t *id, bool restock,
                                   sk_cancel_result_t *result);

void sk_cancel_result_write_json(sk_json_t *json, const sk_cancel_result_t *result);

#endif
