/* Stores a working set in PostgreSQL. */
#ifndef SK_WORKER_CONSUMER_WORKING_SET_STORE_H
#define SK_WORKER_CONSUMER_WORKING_SET_STORE_H

#include "worker/consumer/working_set.h"

/* Writes the modified rows. sk_db_commit reports any failure. */
void sk_working_set_store(sk_working_set_t *working_set, sk_db_t *db);

#endif
