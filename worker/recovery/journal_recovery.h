/* Journal recovery: queues the batches that nginx reserved stock for and never published. */
#ifndef SK_WORKER_RECOVERY_JOURNAL_RECOVERY_H
#define SK_WORKER_RECOVERY_JOURNAL_RECOVERY_H

#include "worker/runtime/connections.h"
#include "core/base/list.h"

typedef struct {
    uint32_t sale;
    uint32_t epoch;
} sk_open_sale_t;

typedef struct {
    sk_id_t batch;
    uint32_t epoch;
    int64_t due_at_ms; /* by the monotonic clock */
    bool is_sent;
} sk_journal_entry_t;

/* An epoch whose binding the broker has lost. Times are monotonic. */
typedef struct {
    sk_open_sale_t open;
    int64_t detected_at_ms;
    int64_t last_due_at_ms; /* of the entries that may have received 202; zero until known */
} sk_unbound_epoch_t;

/* The entries observed so far. Zero-initialize, and free with sk_journal_free. */
typedef struct {
    SK_LIST(sk_journal_entry_t) entries; /* sorted */
    SK_LIST(sk_unbound_epoch_t) unbound; /* sorted */
} sk_journal_t;

/*
 * Scans the journals of `sales`, which must be sorted. If `may_send`, queues the overdue entries.
 */
[[nodiscard]] bool sk_journal_sweep(sk_journal_t *journal, sk_connections_t *connections,
                                    const sk_open_sale_t *sales, size_t count, bool may_send);
void sk_journal_free(sk_journal_t *journal);

#endif
