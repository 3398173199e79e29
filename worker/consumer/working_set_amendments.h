/* Changes to an order that leave its state as it is: refund totals, pay_url and restocking. */
#ifndef SK_WORKER_CONSUMER_WORKING_SET_AMENDMENTS_H
#define SK_WORKER_CONSUMER_WORKING_SET_AMENDMENTS_H

#include "worker/consumer/working_set.h"

/* Marks `row` for sk_working_set_store_amendments, and logs it for the relay. */
void sk_working_set_log_amendment(sk_working_set_t *working_set, sk_working_set_order_t *row);

/* Ignored unless the order is stored and may still be paid. */
void sk_working_set_apply_pay_url(sk_working_set_t *working_set, const sk_pay_url_t *request);

/* Returns the units of order `id` to the stock. Ignored unless they are written off. */
void sk_working_set_apply_restock(sk_working_set_t *working_set, const sk_id_t *id);

/* Call it before the orders are stored, since they may hold the restocked units. */
void sk_working_set_store_restocks(const sk_working_set_t *working_set, sk_db_t *db);

/* Call it after the orders are stored. */
void sk_working_set_store_amendments(const sk_working_set_t *working_set, sk_db_t *db);

#endif
