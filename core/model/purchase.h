/* A purchase request, and the precheck that decides whether to attempt a reservation. */
#ifndef SK_CORE_MODEL_PURCHASE_H
#define SK_CORE_MODEL_PURCHASE_H

#include "core/base/json_read.h"
#include "core/model/order.h"
#include "core/model/outcome.h"

constexpr int SK_PURCHASE_BODY_MAX = 4096;

typedef struct {
    uint32_t line_count;
    sk_order_line_t lines[SK_ORDER_LINES_MAX];
    uint32_t quantity; /* the sum over `lines` */
    sk_id_t after;     /* the paid order that this one follows; zero if none is named */
    bool has_expected_amount;
    int64_t expected_amount; /* the total that the buyer was shown */
    size_t token_len;
    char token[SK_JSON_VALUE_MAX + 1];
    char error[SK_PARSE_ERROR_SIZE];
} sk_purchase_t;

/*
 * Parses `body`, which may be empty. Returns null, or a plain-text error message that is valid as
 * long as `purchase` is.
 */
[[nodiscard]] const char *sk_purchase_parse(sk_text_t body, const sk_sale_t *sale,
                                            sk_purchase_t *purchase);

/* Returns SK_PRICE_CHANGED if the buyer expects a total other than `amount`, otherwise SK_OK. */
[[nodiscard]] sk_outcome_e sk_purchase_check_amount(const sk_purchase_t *purchase, int64_t amount);

/* What the checks of a request found, before any I/O. */
typedef struct {
    sk_outcome_e outcome; /* of checking the gate token and the amount */
    bool has_early_access;
} sk_admission_t;

/* Returns SK_OK if the sale accepts orders at `now_ms`, otherwise the error outcome. */
[[nodiscard]] sk_outcome_e sk_check_sale_state(const sk_sale_t *sale, const sk_counters_t *counters,
                                               int64_t now_ms, bool has_early_access);

/*
 * Returns SK_OK if `counters` has enough stock for `order`, otherwise the error outcome. In a
 * ranked sale the order needs gate slots, and units that are free or may become free.
 */
[[nodiscard]] sk_outcome_e sk_check_stock(const sk_sale_t *sale, const sk_counters_t *counters,
                                          const sk_order_t *order);

/* Returns the item of the first line that causes SK_NOT_ENOUGH_STOCK, or SK_ITEM_NOT_FOUND. */
int sk_find_short_item(const sk_sale_t *sale, const sk_counters_t *counters,
                       const sk_order_t *order);

/*
 * Prechecks `order` at its creation time, for a buyer who has no hold. `previous` is the buyer's
 * latest order or null. Sets the order's `attempt` and `withdrawal_count`.
 */
[[nodiscard]] sk_outcome_e sk_purchase_precheck(const sk_sale_t *sale,
                                                const sk_counters_t *counters,
                                                const sk_order_t *previous,
                                                sk_admission_t admission, sk_order_t *order);

#endif
