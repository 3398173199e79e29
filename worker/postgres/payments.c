/* Decodes rows of the `payments` table. */
#include "worker/postgres/payments.h"

#include "worker/runtime/log.h"

static int64_t
get_amount(const PGresult *rows, int row, const char *column, int64_t if_null)
{
    return sk_db_is_null(rows, row, column) ? if_null : sk_db_get_number(rows, row, column);
}

bool
sk_payment_read_row(const PGresult *rows, int row, sk_payment_t *payment)
{
    sk_db_copy_string(rows, row, "provider", payment->provider, sizeof(payment->provider));
    sk_db_copy_string(rows, row, "id", payment->id, sizeof(payment->id));
    sk_db_copy_string(rows, row, "currency", payment->currency, sizeof(payment->currency));
    payment->has_order = sk_id_parse(sk_db_get_text(rows, row, "order_id"), &payment->order);
    payment->amount = get_amount(rows, row, "amount", SK_AMOUNT_UNKNOWN);
    payment->subtotal = get_amount(rows, row, "subtotal", payment->amount);
    payment->refunded = get_amount(rows, row, "refunded", SK_AMOUNT_UNKNOWN);
    return sk_payment_parse_names(sk_db_get_text(rows, row, "status"),
                                  sk_db_get_text(rows, row, "reason"),
                                  sk_db_get_text(rows, row, "dispute"), payment) ||
           sk_fail("payment %s has a status or reason that this release does not know",
                   payment->id);
}
