/*
 * The rows that one transaction works on. They are loaded, modified in memory by each part in queue
 * order, and stored with a fixed number of statements. It borrows the parts, and owns its other
 * memory until sk_working_set_free.
 */
#ifndef SK_WORKER_CONSUMER_WORKING_SET_H
#define SK_WORKER_CONSUMER_WORKING_SET_H

#include "core/model/payment_state.h"
#include "core/protocol/change.h"
#include "core/protocol/message.h"
#include "worker/runtime/db.h"
#include "core/base/list.h"

constexpr int SK_NO_PENDING_STOCK = -1;

/* The state of an item of a ranked sale; see working_set_allocation.h. */
typedef struct {
    int64_t waiting_count; /* orders */
    int64_t waiting_units;
    int64_t lost_count;
    int64_t
        slots_in_redis; /* the free gate slots, less those that this transaction's batches took */
    sk_item_counters_t loaded;
} sk_item_ranking_t;

/* The state of a ranked sale. */
typedef struct {
    uint32_t gate;
    int64_t draw_at_ms; /* zero in a queue */
    int64_t last_rank;  /* by order of arrival */
    int64_t clock_ms;   /* from the latest `clock` part */
    bool is_paused;
    bool is_ended;
    bool has_all_ranks; /* false until a draw has written every entry's rank */
    bool is_changed;
} sk_sale_ranking_t;

typedef struct {
    int64_t stock;
    int64_t wanted_stock;
    int64_t allocated;  /* unpaid and paid */
    int64_t left_delta; /* what the relay must add to Redis's counters */
    int64_t paid_delta;
    int64_t restocked; /* units that `stock` has gained */
    bool stock_changed;
    sk_item_ranking_t ranking;
} sk_working_set_item_t;

typedef struct {
    uint32_t number; /* zero for the payments that belong to no sale */
    uint32_t epoch;
    uint32_t barrier_epoch;
    char currency[4];
    uint32_t max_units;
    int64_t pay_within_ms;
    int64_t grace_ms;
    bool expiry_held;
    bool retired;
    bool is_ranked;
    sk_sale_ranking_t ranking;
    int64_t last_change; /* before this transaction */
    SK_LIST(sk_working_set_item_t) items;

    bool barrier_advanced;
    bool needs_rebuild;
    uint32_t dropped_count; /* winners of a closed epoch */
    uint32_t rejected_count;
    sk_buf_t log;
    uint32_t event_count;
    sk_buf_t expiring; /* the ids of the new unpaid orders */
    int64_t expiry;    /* the row that lists them, once it is written */
} sk_working_set_sale_t;

typedef struct sk_working_set_payment_s {
    sk_payment_state_t state;
    uint32_t sale;
    int64_t received_at_ms;
    struct sk_working_set_payment_s *next_of_order;
    bool stored;
    bool changed;
} sk_working_set_payment_t;

typedef struct {
    sk_id_t id;
    sk_working_set_payment_t *payment;
} sk_late_reservation_t;

typedef struct sk_working_set_order_s {
    sk_order_t order;
    struct sk_working_set_order_s *next_of_buyer; /* only with check_duplicates */
    sk_working_set_payment_t *accepted; /* may be null unless the operator cancels the order */
    bool stored;
    bool changed;
    sk_working_set_payment_t *payments; /* a list; complete if one of them changes */
    bool is_amended;
    bool is_newly_paid;
    bool written_off;
} sk_working_set_order_t;

typedef struct {
    int64_t id;
    uint32_t sale;
    sk_text_t orders;
    bool is_applied;
} sk_working_set_expiry_t;

typedef struct {
    sk_id_t id;
    bool is_applied;
} sk_working_set_batch_t;

typedef struct {
    const sk_part_t *parts;
    const sk_part_t *parts_end;
    /* Whether to look up duplicate orders and buyers; otherwise the unique indexes detect them. */
    bool check_duplicates;
    int64_t now_ms; /* by PostgreSQL's clock */

    SK_LIST(sk_working_set_sale_t) sales;      /* all locked; sorted */
    SK_LIST(sk_working_set_batch_t) batches;   /* those not applied before; sorted */
    SK_LIST(sk_working_set_expiry_t) expiries; /* sorted */
    PGresult *expiry_rows;

    /* Both are preallocated for all that the parts can add, so pointers into them stay valid. */
    SK_LIST(sk_working_set_order_t) orders;
    SK_LIST(sk_working_set_payment_t) payments;
    SK_LIST(size_t) unmatched;                        /* indexes into `payments` */
    SK_LIST(sk_late_reservation_t) late_reservations; /* sorted */

    /* tsearch(3) trees. New orders are indexed only if a part may look them up. */
    bool indexes_new_orders;
    void *orders_by_id;
    void *orders_by_buyer; /* each buyer's first; only with check_duplicates */
    void *payments_by_id;

    bool out_of_memory;
    const char *error; /* why a part can never be applied */
} sk_working_set_t;

/* Each find function returns null if the row is not in the working set. */
sk_working_set_sale_t *sk_working_set_find_sale(const sk_working_set_t *working_set,
                                                uint32_t number);
sk_working_set_order_t *sk_working_set_find_order(const sk_working_set_t *working_set,
                                                  const sk_id_t *id);
sk_working_set_payment_t *sk_working_set_find_payment(const sk_working_set_t *working_set,
                                                      const sk_working_set_payment_t *key);

/* Whether every item of `order` is one of `sale`. */
bool sk_working_set_has_items(const sk_working_set_sale_t *sale, const sk_order_t *order);

/*
 * Whether the buyer's other live orders forbid `order` to be live, as the constraints on `orders`
 * do. Always false without `check_duplicates`.
 */
bool sk_working_set_exceeds_buyer_limits(const sk_working_set_t *working_set,
                                         const sk_working_set_sale_t *sale,
                                         const sk_order_t *order);
sk_working_set_order_t *sk_working_set_add_order(sk_working_set_t *working_set,
                                                 const sk_order_t *order, bool stored);
sk_working_set_payment_t *sk_working_set_add_payment(sk_working_set_t *working_set,
                                                     const sk_working_set_payment_t *row);
void sk_working_set_log_change(sk_working_set_sale_t *sale, const sk_change_t *change);

/* Makes an expired order unpaid again, without logging that. Its units must be free. */
void sk_working_set_reopen_order(sk_working_set_t *working_set, sk_working_set_order_t *row);

/* Counts and logs the payment of an unpaid `order`. `payment` is null if the order is free. */
void sk_working_set_mark_paid(sk_working_set_sale_t *sale, sk_order_t *order,
                              const sk_payment_t *payment);

/* The same, for a row that must then be stored. */
void sk_working_set_pay_order(sk_working_set_t *working_set, sk_working_set_order_t *row,
                              sk_working_set_payment_t *payment);

/* Closes an unpaid or paid order. Its units return to sale if `restock`, and are otherwise written
 * off. */
void sk_working_set_close_order(sk_working_set_t *working_set, sk_working_set_order_t *row,
                                sk_order_state_e state, bool restock);
void sk_working_set_free(sk_working_set_t *working_set);

int sk_compare_expiries(const void *a, const void *b);

#endif
