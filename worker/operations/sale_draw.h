/* The operator's part in a draw: its external randomness, and its report. */
#ifndef SK_WORKER_OPERATIONS_SALE_DRAW_H
#define SK_WORKER_OPERATIONS_SALE_DRAW_H

#include "worker/operations/sale_details.h"

/*
 * Gives a closed draw its external randomness, as hexadecimal digits, and waits until a worker has
 * run it. A repeat with the same value succeeds. Needs Redis.
 */
[[nodiscard]] bool sk_draw_sale(sk_operation_t *operation, uint32_t sale,
                                const char *randomness_hex, sk_sale_details_t *result);

/* Consumes and clears `buffer`. Returns false to stop with SK_ERROR_ABORTED. */
typedef bool sk_flush_f(void *context, sk_buf_t *buffer);

/* Writes the report as one object, and calls `flush` after each page of entries. */
[[nodiscard]] bool sk_write_draw_report(sk_operation_t *operation, uint32_t sale, sk_json_t *json,
                                        sk_flush_f *flush, void *context);

#endif
