/*
 * A batch: the orders of one sale that are reserved in one Redis transaction, as stored in the
 * journal. A decoded batch owns its entries until sk_batch_free.
 */
#ifndef SK_CORE_MODEL_BATCH_H
#define SK_CORE_MODEL_BATCH_H

#include "core/model/order.h"

constexpr int SK_BATCH_MAX = 1024;

/* No 202 is sent later than this after the precheck began. A rebuild waits at least this long. */
constexpr int SK_DEADLINE_MS = 3000;

/* These numbers are stored. */
typedef enum {
    SK_RESERVATION_UNKNOWN, /* in the journal, which is written before evaluation */
    SK_RESERVATION_WON,     /* the order has the stock and the hold */
    SK_RESERVATION_LOST,    /* a line had no stock; a hold that names it must be released */
    SK_RESERVATION_VOID     /* another order has the hold; the stock must be returned */
} sk_reservation_e;

typedef struct {
    sk_order_t order;
    sk_reservation_e result;
    uint32_t partial_mask; /* if it is lost, bit i: line i was decremented and must be returned */
} sk_batch_entry_t;

static inline bool
sk_batch_entry_is_partly_reserved(const sk_batch_entry_t *entry, uint32_t line_index)
{
    return (entry->partial_mask >> line_index & 1) != 0;
}

typedef struct {
    uint32_t epoch;
    uint32_t count; /* 1 to SK_BATCH_MAX */
    sk_batch_entry_t *entries;
} sk_batch_t;

/* A batch's id is that of its first order, which is unique across nodes and restarts. */
static inline const sk_id_t *
sk_batch_get_id(const sk_batch_t *batch)
{
    return &batch->entries[0].order.id;
}

static inline uint32_t
sk_batch_get_sale(const sk_batch_t *batch)
{
    return sk_id_get_sale(sk_batch_get_id(batch));
}

void sk_batch_encode(const sk_batch_t *batch, sk_buf_t *out);
void sk_batch_read(sk_reader_t *in, sk_batch_t *batch);

/* The caller must call sk_batch_free, even on failure. */
[[nodiscard]] bool sk_batch_decode(sk_text_t value, sk_batch_t *batch);
void sk_batch_free(sk_batch_t *batch);

/*
 * Sets every entry's result from `snapshot`, the counters before the reservation, and `holds`,
 * where holds[i] is the value of entry i's hold afterwards. `after` receives the counters after the
 * reservation. Returns false if `snapshot` is not initialized; nothing was then reserved.
 */
[[nodiscard]] bool sk_batch_evaluate(sk_batch_t *batch, sk_text_t snapshot, const sk_text_t *holds,
                                     sk_counters_t *after);

/* Whether the value of a hold names this order. */
[[nodiscard]] bool sk_hold_is_for_order(sk_text_t hold, const sk_id_t *id);

#endif
