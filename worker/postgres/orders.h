/* Decodes rows of the `orders` table. */
#ifndef SK_WORKER_POSTGRES_ORDERS_H
#define SK_WORKER_POSTGRES_ORDERS_H

#include "core/model/order.h"
#include "worker/runtime/db.h"

/* A result, which it borrows, and the indexes of its columns. */
typedef struct {
    const PGresult *result;
    int id;
    int buyer;
    int state;
    int item;
    int quantity;
    int attempt;
    int amount;
    int created_at;
    int pay_by;
    int rank;
    int withdrawal_count;
    int refunded;
    int is_refund_due;
    int pay_url;
    int written_off;
    int sequence;
    int line_items;
    int line_quantities;
    int line_amounts;
} sk_order_reader_t;

/* `result` must be null or have a column named after each index in sk_order_reader_t. */
sk_order_reader_t sk_order_reader_create(const PGresult *result);

/* Fails if the row's id or state is invalid. */
[[nodiscard]] bool sk_order_read_row(const sk_order_reader_t *reader, int row, sk_order_t *order);

#endif
