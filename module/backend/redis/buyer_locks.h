/*
 * Buyer locks keep a buyer's concurrent requests from decrementing the stock. A lock lasts from the
 * precheck to the reservation, which releases it in the transaction that sets the hold, so a second
 * request finds either the lock or the hold. Locks only save work: no guarantee depends on them.
 */
#ifndef SK_MODULE_BACKEND_REDIS_BUYER_LOCKS_H
#define SK_MODULE_BACKEND_REDIS_BUYER_LOCKS_H

#include "module/backend/redis/operation.h"

/* Adds the commands that lock the buyer of each eligible purchase, if there is one. */
void sk_buyer_locks_add_acquire_commands(sk_job_group_t *group);

/* Clears `has_buyer_lock` in each purchase whose buyer another group had already locked. */
void sk_buyer_locks_parse_conflicts(sk_job_group_t *group);
void sk_buyer_locks_add_release_command(sk_job_group_t *group);

#endif
