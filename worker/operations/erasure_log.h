/* Replaces buyers' ids in the change log. */
#ifndef SK_WORKER_OPERATIONS_ERASURE_LOG_H
#define SK_WORKER_OPERATIONS_ERASURE_LOG_H

#include "worker/runtime/db.h"

/*
 * The buyer of an erased order is this prefix and the order's id. That is unique, derives nothing
 * from the buyer's id, and is the same when an interrupted erasure is repeated.
 */
#define SK_ERASED_PREFIX "erased-"

typedef struct {
    const char *buyer;  /* null: every buyer */
    uint32_t sale;      /* zero: every sale */
    int64_t made_by_ms; /* later entries are left unchanged; zero: no limit */
} sk_erasure_scope_t;

/*
 * Replaces the buyer and clears the pay_url of each logged order in `scope`. Runs transactions of
 * its own, which lock no sale. Redis must already have applied the entries. Idempotent.
 */
[[nodiscard]] bool sk_erase_from_change_log(sk_db_t *db, const sk_erasure_scope_t *scope);

#endif
