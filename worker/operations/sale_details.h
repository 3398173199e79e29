/* A sale as PostgreSQL stores it: lookup, loading, listing and its derived values. */
#ifndef SK_WORKER_OPERATIONS_SALE_DETAILS_H
#define SK_WORKER_OPERATIONS_SALE_DETAILS_H

#include "worker/operations/operation.h"
#include "worker/operations/sale_settings.h"

/* The units that live orders hold. */
typedef struct {
    int64_t unpaid;
    int64_t paid;
} sk_held_units_t;

typedef struct {
    sk_sale_config_t config;
    sk_counters_t counters; /* what Redis holds once every order is stored */
    sk_held_units_t held[SK_ITEMS_MAX];
    int64_t target_stock[SK_ITEMS_MAX]; /* below an item's stock while that is being lowered */
    int64_t drawn_stock[SK_ITEMS_MAX];  /* the stock when the draw ran; zero before that */
    int64_t last_change;                /* the head of the change log */
    bool is_expiry_held;
    bool is_built;   /* open in Redis, with no rebuild requested */
    bool is_retired; /* over, and deleted from Redis */
    int64_t now_ms;  /* PostgreSQL's clock */
} sk_sale_details_t;

/* Finds the number by which other operations identify the sale. */
[[nodiscard]] bool sk_find_sale(sk_operation_t *operation, const char *name, uint32_t *sale);

/*
 * Reads in the caller's transaction, which must hold a snapshot or the sale's lock, or else in a
 * snapshot of its own. Reports failure through sk_fail.
 */
[[nodiscard]] bool sk_sale_details_load(sk_db_t *db, uint32_t sale, sk_sale_details_t *details);

/* Returns the state that buyers see with these counters, or "building". */
const char *sk_sale_details_get_state(const sk_sale_details_t *details,
                                      const sk_counters_t *counters);

sk_held_units_t sk_sum_held_units(const sk_held_units_t held[SK_ITEMS_MAX], uint32_t item_count);

typedef struct {
    uint32_t after_sale; /* the cursor: the number of the last sale received, or zero */
    int64_t limit;       /* zero for no limit */
} sk_sale_query_t;

/* Returns false to stop the listing with SK_ERROR_ABORTED. */
typedef bool sk_sale_f(void *context, const sk_sale_details_t *details);

/* Calls `on_sale` for each sale, oldest first, from one snapshot. */
[[nodiscard]] bool sk_list_sales(sk_operation_t *operation, const sk_sale_query_t *query,
                                 sk_sale_f *on_sale, void *context);

/* Gets the length of the longest sale name, which is zero if there is no sale. */
[[nodiscard]] bool sk_get_max_sale_name_len(sk_operation_t *operation, int64_t *len);

#endif
