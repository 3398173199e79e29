/*
 * Reads a sale from PostgreSQL, and appends an operator's changes to its change log.
 *
 * Create: INSERT into sales and items, commit, sk_rebuild_finish.
 * Update: sk_db_begin, sk_sale_lock, UPDATE sales and items, sk_sale_log_settings, sk_db_commit,
 * sk_relay_catch_up.
 * Lower stock: in that transaction, set items.wanted_stock instead of stock and call
 * sk_rebuild_request; after the commit, sk_rebuild_finish. Setting `stock` must clear wanted_stock.
 */
#ifndef SK_WORKER_POSTGRES_SALES_H
#define SK_WORKER_POSTGRES_SALES_H

#include "core/model/order.h"
#include "worker/runtime/db.h"

typedef struct {
    sk_sale_t record;       /* `instance` is zero */
    sk_counters_t counters; /* the values that Redis has when no order is in flight */
    int64_t last_change;
    int64_t event_count;
} sk_stored_sale_t;

/*
 * The gate slots that are free in an item of a ranked sale, whose live orders request `live_units`.
 * Without a `gate`, the capacity is nearly all that a Redis counter holds.
 */
int64_t sk_count_free_slots(uint32_t gate, int64_t stock, int64_t live_units);

/* Loads the sale from one snapshot. Fails if it does not exist. */
[[nodiscard]] bool sk_sale_load(sk_db_t *db, uint32_t number, sk_stored_sale_t *sale);

/* Activates this release's format, locks the sale until the transaction ends, and loads it. */
[[nodiscard]] bool sk_sale_lock(sk_db_t *db, uint32_t number, sk_stored_sale_t *sale);

/* Logs the sale's current record, and how its counters changed since sk_sale_lock returned
 * `before`. */
[[nodiscard]] bool sk_sale_log_settings(sk_db_t *db, const sk_stored_sale_t *before);

/* Logs every unpaid order again, after a change to its pay_by. Requires sk_sale_lock. */
[[nodiscard]] bool sk_sale_log_unpaid_orders(sk_db_t *db, uint32_t number);

/*
 * Clears sales.expiry_held_at, if it is set, and extends every unpaid order's pay_by by the
 * duration of the hold. Requires sk_sale_lock.
 */
[[nodiscard]] bool sk_sale_release_expiry(sk_db_t *db, uint32_t number);

/* Adds a parameter row for the query changes/append, which accepts at most one per sale. */
void sk_log_row_add(sk_rows_t *rows, uint32_t sale, uint32_t event_count, const sk_buf_t *payload);

#endif
