/* Tells nginx which buyers' orders a relay transaction changes, so that it wakes only their polls.
 */
#ifndef SK_WORKER_REDIS_CHANGED_BUYERS_H
#define SK_WORKER_REDIS_CHANGED_BUYERS_H

#include "worker/redis/relay.h"

/* Appends the commands to the transaction that applies `span`. */
void sk_cache_append_changed_buyers(sk_pipeline_t *transaction, const sk_span_t *span);

#endif
