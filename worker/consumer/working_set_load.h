/* Loads a working set from PostgreSQL. */
#ifndef SK_WORKER_CONSUMER_WORKING_SET_LOAD_H
#define SK_WORKER_CONSUMER_WORKING_SET_LOAD_H

#include "worker/consumer/working_set.h"

/*
 * Locks the sales in `locks` and reads the rows that the parts need. If some belong to other sales,
 * it adds those to `locks`, and the caller must restart the transaction.
 */
[[nodiscard]] bool sk_working_set_load(sk_working_set_t *working_set, sk_db_t *db,
                                       sk_rows_t *locks);

#endif
