/* Applies message parts in one PostgreSQL transaction, and relays the changes that it logged. */
#ifndef SK_WORKER_CONSUMER_TRANSACTION_H
#define SK_WORKER_CONSUMER_TRANSACTION_H

#include "worker/consumer/working_set.h"
#include "worker/runtime/thread.h"

/* A transaction accepts no more parts once their total weight reaches this. */
constexpr int SK_TRANSACTION_WEIGHT_MAX = 4096;

typedef enum {
    SK_APPLY_COMMITTED,
    SK_APPLY_RETRY,  /* a server is failing */
    SK_APPLY_INVALID /* one of the parts can never be applied */
} sk_apply_e;

static inline size_t
sk_part_get_weight(const sk_part_t *part)
{
    return part->kind == SK_PART_ORDERS ? part->batch.count : 1;
}

/*
 * Applies as many of the `count` parts as fit, at least one, and sets `count` to that number. After
 * a commit, `sale_count` is the number of sales that they belong to.
 */
[[nodiscard]] sk_apply_e sk_transaction_apply(sk_thread_t *thread, const sk_part_t *parts,
                                              size_t *count, size_t *sale_count);

/* Changes `sale`, which is locked. To fail, it fails the transaction. */
typedef void sk_sale_edit_f(void *context, sk_working_set_t *working_set,
                            sk_working_set_sale_t *sale, sk_db_t *db);

/* Calls `edit` in a transaction that has no parts, and then allocates, commits and relays. */
[[nodiscard]] bool sk_transaction_edit_sale(sk_thread_t *thread, uint32_t sale,
                                            sk_sale_edit_f *edit, void *context);

/*
 * Serves a ranked sale's waiting orders within the caller's transaction. The caller relays the
 * changes, and the expiry sweep expires those orders.
 */
[[nodiscard]] bool sk_transaction_allocate(sk_db_t *db, uint32_t sale);

#endif
