/* Loads and stores a working set's payments. */
#ifndef SK_WORKER_CONSUMER_WORKING_SET_PAYMENT_ROWS_H
#define SK_WORKER_CONSUMER_WORKING_SET_PAYMENT_ROWS_H

#include "worker/consumer/working_set.h"

/*
 * Loads the payments that the parts may change, and every other payment of the same orders. The
 * sales must be loaded. A payment may be modified only under its sale's lock.
 */
void sk_working_set_load_payments(sk_working_set_t *working_set, sk_db_t *db);

void sk_working_set_store_payments(const sk_working_set_t *working_set, sk_db_t *db);

#endif
