/* Applies message parts to a working set. */
#ifndef SK_WORKER_CONSUMER_WORKING_SET_ORDERS_H
#define SK_WORKER_CONSUMER_WORKING_SET_ORDERS_H

#include "worker/consumer/working_set.h"

/* Applies every part in order, without I/O. A failure sets `error` or `out_of_memory`. */
void sk_working_set_apply(sk_working_set_t *working_set);

#endif
