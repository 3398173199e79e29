/* Reads from Redis and about the workers, for other operations. Failures go through sk_fail. */
#ifndef SK_WORKER_OPERATIONS_SERVER_STATUS_H
#define SK_WORKER_OPERATIONS_SERVER_STATUS_H

#include "worker/runtime/connections.h"

/* The keys of one epoch of a sale, read atomically. */
typedef struct {
    const char *unusable_reason; /* why nginx cannot sell from these keys; null if it can */
    bool record_matches;         /* Redis's record equals the expected one */
    sk_counters_t counters;
    int64_t applied_change;
    int64_t journal_batch_count;
    int64_t hold_count;
} sk_redis_snapshot_t;

/* Reads the epoch that `record` names. Sets `unusable_reason` on failure too. */
[[nodiscard]] bool sk_fetch_redis_snapshot(sk_connections_t *connections, const sk_sale_t *record,
                                           sk_redis_snapshot_t *snapshot);

typedef struct {
    int64_t worker_count;   /* of those with a heartbeat in the last few seconds */
    int64_t backlog_age_ms; /* of the oldest unapplied message of any sale */
} sk_worker_summary_t;

[[nodiscard]] bool sk_fetch_worker_summary(sk_db_t *db, sk_worker_summary_t *summary);

#endif
