/* Decodes rows of the `payments` table. */
#ifndef SK_WORKER_POSTGRES_PAYMENTS_H
#define SK_WORKER_POSTGRES_PAYMENTS_H

#include "core/model/payment.h"
#include "worker/runtime/db_values.h"

/* Fails for a status, reason or dispute that this release does not know. */
[[nodiscard]] bool sk_payment_read_row(const PGresult *rows, int row, sk_payment_t *payment);

#endif
