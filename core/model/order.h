/* An order: its id, its encoding in Redis and in messages, and its JSON. */
#ifndef SK_CORE_MODEL_ORDER_H
#define SK_CORE_MODEL_ORDER_H

#include "core/model/sale.h"
#include "core/base/wire.h"

constexpr int SK_BUYER_MAX = 128;
constexpr int SK_ID_RANDOM_BYTES = 12;
constexpr int SK_ID_TEXT_LEN = 32;
constexpr int SK_WITHDRAWALS_MAX = 10; /* of one buyer in one sale */

/*
 * The rank of a draw's entry until it has been drawn. Drawn ranks are below it, from 1, and ranks
 * by order of arrival are above it.
 */
constexpr int64_t SK_RANK_UNDRAWN = INT64_C(1) << 32;
constexpr int64_t SK_RANK_MAX = (INT64_C(1) << 40) - 1;

/*
 * The sale number (3 bytes), which selects the queue; the time in milliseconds (5 bytes), so that
 * inserts append to the index; and 96 random bits. The text form sorts as the bytes do.
 */
typedef struct {
    unsigned char bytes[8 + SK_ID_RANDOM_BYTES];
} sk_id_t;

/* These numbers are stored. */
typedef enum {
    SK_ORDER_PENDING,
    SK_ORDER_UNPAID,
    SK_ORDER_PAID,
    SK_ORDER_REFUNDED,
    SK_ORDER_EXPIRED,
    SK_ORDER_CANCELLED,
    SK_ORDER_REJECTED,
    SK_ORDER_WAITING,
    SK_ORDER_LOST
} sk_order_state_e;

typedef struct {
    uint32_t item; /* an index into the sale's items */
    uint32_t quantity;
    int64_t amount; /* of the whole line, in minor units */
} sk_order_line_t;

/* A buyer's paid orders in one sale. */
typedef struct {
    uint32_t units;
    sk_id_t latest; /* zero if `units` is */
} sk_paid_summary_t;

typedef struct {
    sk_id_t id;
    sk_order_state_e state;
    uint32_t attempt;          /* from 1, for this buyer and sale */
    uint32_t withdrawal_count; /* of the buyer's earlier orders in this sale */
    uint32_t sequence;         /* with max_units, 1 + that of the latest paid order; otherwise 0 */
    uint32_t quantity;         /* the sum over `lines`, kept by sk_order_add_line */
    int64_t amount;            /* likewise */
    int64_t created_at_ms;
    int64_t pay_by_ms; /* zero if it never could be paid */
    int64_t rank;      /* lower is served first; zero until stored, and in an instant sale */
    char buyer[SK_BUYER_MAX + 1];
    int64_t refunded;   /* of the payment that paid it; if none did, of all that name it */
    bool is_refund_due; /* for any payment that names this order */
    sk_paid_summary_t buyer_paid; /* not stored: nginx sets it for a response to the buyer */
    uint32_t line_count;
    sk_order_line_t lines[SK_ORDER_LINES_MAX]; /* each of a different item */
    char pay_url[SK_PAY_URL_MAX + 1];          /* set by the shop; empty: the sale's template */
} sk_order_t;

sk_id_t sk_id_create(uint32_t sale, int64_t now_ms, const unsigned char random[SK_ID_RANDOM_BYTES]);
uint32_t sk_id_get_sale(const sk_id_t *id);
void sk_id_format(const sk_id_t *id, char out[SK_ID_TEXT_LEN + 1]);

/* Case-insensitive, because some payment providers change the case. */
[[nodiscard]] bool sk_id_parse(sk_text_t text, sk_id_t *id);

static inline sk_text_t
sk_id_get_bytes(const sk_id_t *id)
{
    return (sk_text_t){(const char *) id->bytes, sizeof(id->bytes)};
}

static inline bool
sk_id_equals(const sk_id_t *a, const sk_id_t *b)
{
    return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

/* Orders elements whose first member is an sk_id_t. */
static inline int
sk_compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(sk_id_t));
}

const char *sk_order_state_get_name(sk_order_state_e state);
[[nodiscard]] bool sk_order_state_parse(sk_text_t name, sk_order_state_e *state);

/* A live order has its units, or waits for them. */
static inline bool
sk_order_is_live(const sk_order_t *order)
{
    return order->state <= SK_ORDER_PAID || order->state == SK_ORDER_WAITING;
}

/* Whether `order` is in its buyer's paid list (core/protocol/paid_list.h). */
static inline bool
sk_order_is_in_paid_list(const sk_order_t *order)
{
    return order->state == SK_ORDER_PAID && order->sequence != 0;
}

/* In a sale with max_units, a paid order releases the hold for the buyer's next order. */
static inline bool
sk_order_has_hold(const sk_order_t *order)
{
    return sk_order_is_live(order) && !sk_order_is_in_paid_list(order);
}

/* Whether the order was cancelled while it was waiting. */
static inline bool
sk_order_is_withdrawn(const sk_order_t *order)
{
    return order->state == SK_ORDER_CANCELLED && order->pay_by_ms == 0;
}

/* The buyer's attempts up to and including `order`. Only an order that got its units uses one. */
static inline uint32_t
sk_order_count_used_attempts(const sk_order_t *order)
{
    return order->attempt - (order->pay_by_ms == 0);
}

/* Whether `order` is waiting, and every order that is ahead of it is known. */
static inline bool
sk_order_has_position(const sk_order_t *order, const sk_sale_t *sale)
{
    bool is_before_draw =
        sale->allocation == SK_ALLOCATION_DRAW && sale->draw.stage != SK_DRAW_DRAWN;

    return order->state == SK_ORDER_WAITING &&
           (order->rank < SK_RANK_UNDRAWN || (order->rank > SK_RANK_UNDRAWN && !is_before_draw));
}

/* Appends `line` and adds it to the totals. `line_count` must be below SK_ORDER_LINES_MAX. */
void sk_order_add_line(sk_order_t *order, sk_order_line_t line);

/* Encoding writes the current version, which starts with the id. Reading accepts every version. */
void sk_order_encode(const sk_order_t *order, sk_buf_t *out);
void sk_order_read(sk_reader_t *in, sk_order_t *order);
[[nodiscard]] bool sk_order_decode(sk_text_t value, sk_order_t *order);

/*
 * Appends the order's own pay_url, or else the sale's with its placeholders filled and
 * percent-encoded. False for a brace that starts none of SK_PAY_URL_PLACEHOLDERS.
 */
#define SK_PAY_URL_PLACEHOLDERS "{id} {sale} {item} {quantity} {amount} {currency}"
[[nodiscard]] bool sk_order_format_pay_url(const sk_order_t *order, const sk_sale_t *sale,
                                           sk_buf_t *out);

static inline bool
sk_order_has_pay_url(const sk_order_t *order, const sk_sale_t *sale)
{
    return order->pay_by_ms != 0 && (order->pay_url[0] != '\0' || sale->pay_url[0] != '\0');
}

/* Writes the members of the public order object. The caller begins and ends the object. */
void sk_order_write_members(sk_json_t *json, const sk_order_t *order, const sk_sale_t *sale,
                            int64_t now_ms);

#endif
