/*
 * The commands that reserve a batch: they snapshot the counters, decrement them, set the holds and
 * write the journal. A reservation whose reply is lost is neither resent nor undone. The worker
 * finds it in the journal and resolves it.
 */
#ifndef SK_CLIENTS_REDIS_RESERVATION_H
#define SK_CLIENTS_REDIS_RESERVATION_H

#include "clients/redis/pipeline.h"
#include "core/model/batch.h"

/* `transaction` must be inside MULTI. Returns the `reply_index` for the functions below. */
size_t sk_reservation_append(sk_pipeline_t *transaction, const sk_batch_t *batch);

/* Whether entry `entry_index` of the batch acquired its buyer's hold. */
[[nodiscard]] bool sk_reservation_has_acquired_hold(const sk_pipeline_t *transaction,
                                                    size_t reply_index, size_t entry_index);

/* Runs sk_batch_evaluate on the replies. */
[[nodiscard]] bool sk_reservation_evaluate(const sk_pipeline_t *transaction, size_t reply_index,
                                           sk_batch_t *batch, sk_counters_t *after);

#endif
