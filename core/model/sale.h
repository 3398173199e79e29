/* A sale's record and counters, as stored in Redis, and the state derived from them. */
#ifndef SK_CORE_MODEL_SALE_H
#define SK_CORE_MODEL_SALE_H

#include "core/base/buffer.h"
#include "core/base/json_write.h"
#include "core/model/draw.h"

constexpr int SK_SALES_MAX = 2048; /* in Redis at one time */
constexpr int SK_SALE_NUMBER_MAX = 0xffffff;
constexpr int SK_NAME_MAX = 64;
constexpr int SK_TITLE_MAX = 256;
constexpr int SK_PAY_URL_MAX = 512;
constexpr int SK_CONDITION_MAX = 255;
constexpr int SK_ITEMS_MAX = 1000;
constexpr int SK_LIVE_ITEMS_MAX = 131'072; /* of all sales in Redis at one time */
constexpr int SK_ORDER_LINES_MAX = 20;
constexpr int SK_STOCK_MAX = 1'000'000'000; /* of all items together */
constexpr int SK_QUANTITY_MAX = 1000;
constexpr int SK_ATTEMPTS_MAX = 1000;
constexpr int SK_GATE_MAX = 1000;
constexpr int SK_WAITING_MAX = 10'000'000; /* orders of one sale */
/* A price times a quantity stays exact in a JavaScript number. */
constexpr int64_t SK_PRICE_MAX = 9'000'000'000'000;
constexpr int64_t SK_AMOUNT_MAX = SK_PRICE_MAX * SK_QUANTITY_MAX;

/* These numbers are stored. */
typedef enum {
    SK_ALLOCATION_INSTANT,
    SK_ALLOCATION_QUEUE,
    SK_ALLOCATION_DRAW
} sk_allocation_e;

typedef struct {
    char name[SK_NAME_MAX + 1]; /* empty once the item has been removed */
    int64_t price;
    uint32_t stock;
    uint32_t limit;              /* units in one order; zero: no limit of its own */
    char group[SK_NAME_MAX + 1]; /* may be empty */
} sk_item_t;

/* A removed item keeps its index, and has no stock and no orders. */
static inline bool
sk_item_is_removed(const sk_item_t *item)
{
    return item->name[0] == '\0';
}

typedef struct {
    uint32_t number; /* from 1; names the sale in keys, messages and order ids */
    uint32_t epoch;
    uint64_t instance; /* the Redis that this epoch was built on */
    char name[SK_NAME_MAX + 1];
    char title[SK_TITLE_MAX + 1];
    char currency[4];
    char pay_url[SK_PAY_URL_MAX + 1]; /* a template; may be empty */
    uint32_t hidden;                  /* 1 or 0; see sk_sale_is_hidden */
    int64_t starts_at_ms;
    int64_t ends_at_ms; /* zero: no end is set */
    bool paused;
    bool ended; /* by the operator, regardless of `ends_at_ms` */
    uint32_t max_quantity;
    uint32_t max_lines;
    uint32_t max_units; /* of one buyer, over several orders; zero: one paid order */
    uint32_t max_attempts;
    uint32_t gate; /* gate slots per unit of stock; zero: no gate */
    uint32_t token_ttl_ms;
    char eligible[SK_CONDITION_MAX + 1];     /* "CLAIM=VALUE"; empty: every buyer is eligible */
    char early_access[SK_CONDITION_MAX + 1]; /* "CLAIM=VALUE"; empty: nobody has early access */
    int64_t early_starts_at_ms;              /* zero if and only if `early_access` is empty */
    sk_allocation_e allocation;
    sk_draw_t draw;                           /* zero unless `allocation` is SK_ALLOCATION_DRAW */
    const struct sk_item_index_s *item_index; /* optional and borrowed; see sk_sale_index_items */
    uint32_t item_count;
    /* Orders and counters refer to items by index. Elements from `item_count` are undefined. */
    sk_item_t items[SK_ITEMS_MAX];
} sk_sale_t;

/* The counters are one string of big-endian u32 fields, which BITFIELD addresses as "#N". */
constexpr int SK_COUNTER_MARK = 0;
constexpr int SK_COUNTER_PAID = 1;
#define SK_COUNTER_LEFT(item) (2 + 5 * (item))
#define SK_COUNTER_ITEM_PAID(item) (SK_COUNTER_LEFT(item) + 1)
#define SK_COUNTER_FREE(item) (SK_COUNTER_ITEM_PAID(item) + 1)
#define SK_COUNTER_WAITING(item) (SK_COUNTER_ITEM_PAID(item) + 2)
#define SK_COUNTER_LOST(item) (SK_COUNTER_ITEM_PAID(item) + 3)

/* Only the relay writes these. */
typedef struct {
    uint32_t paid;    /* units */
    uint32_t free;    /* units; ranked sales only */
    uint32_t waiting; /* orders; ranked sales only */
    uint32_t lost;    /* likewise */
} sk_item_counters_t;

typedef struct {
    uint32_t paid;               /* units, of all items */
    uint32_t left[SK_ITEMS_MAX]; /* what nginx decrements: units, or a ranked sale's gate slots */
    sk_item_counters_t items[SK_ITEMS_MAX];
} sk_counters_t;

typedef enum {
    SK_SALE_UPCOMING,
    SK_SALE_OPEN,
    SK_SALE_ALL_HELD,
    SK_SALE_SOLD_OUT,
    SK_SALE_PAUSED,
    SK_SALE_ENDED
} sk_sale_state_e;

/* Letters, digits, '.', '_' and '-', starting with a letter or digit. */
[[nodiscard]] bool sk_sale_name_is_valid(sk_text_t name);

void sk_sale_encode(const sk_sale_t *sale, sk_buf_t *out);
[[nodiscard]] bool sk_sale_decode(sk_text_t record, sk_sale_t *sale);

/* Copies only the items in use, so that the rest of `destination` costs no memory. */
void sk_sale_copy(sk_sale_t *destination, const sk_sale_t *source);

/* A hash table of item names with linear probing. A slot holds an item's index plus 1, or zero. */
typedef struct sk_item_index_s {
    uint16_t slots[2 * SK_ITEMS_MAX];
} sk_item_index_t;

/* Makes sk_sale_find_item take constant time for exact names, until the items change. */
void sk_sale_index_items(sk_sale_t *sale, sk_item_index_t *index);

constexpr int SK_ITEM_NOT_FOUND = -1;
constexpr int SK_ITEM_AMBIGUOUS = -2;

/*
 * Returns the index of the item called exactly `name`, or else of the one with an equivalent name
 * (item_name.h). A sale from release 0.1 can have several of those, and gives SK_ITEM_AMBIGUOUS.
 */
int sk_sale_find_item(const sk_sale_t *sale, sk_text_t name);

/* Returns the index of the sale's one item, or SK_ITEM_AMBIGUOUS or SK_ITEM_NOT_FOUND. */
int sk_sale_find_only_item(const sk_sale_t *sale);
uint64_t sk_sale_sum_stock(const sk_sale_t *sale);

/* Sums sk_sale_get_free_units over the items. */
uint64_t sk_sale_sum_left(const sk_sale_t *sale, const sk_counters_t *counters);

/* An order is counted once for each of its lines. */
uint64_t sk_sale_sum_waiting(const sk_sale_t *sale, const sk_counters_t *counters);

const char *sk_allocation_get_name(sk_allocation_e allocation);

/* In a ranked sale, a queue or a draw, the worker allocates the units. */
static inline bool
sk_sale_is_ranked(const sk_sale_t *sale)
{
    return sale->allocation != SK_ALLOCATION_INSTANT;
}

/* Whether an order needs a gate token. A queue's gate slots are in its counters instead. */
static inline bool
sk_sale_is_gated(const sk_sale_t *sale)
{
    return sale->gate != 0 && !sk_sale_is_ranked(sale);
}

static inline int64_t
sk_sale_get_start_ms(const sk_sale_t *sale, bool has_early_access)
{
    return has_early_access ? sale->early_starts_at_ms : sale->starts_at_ms;
}

/* Whether the public routes must treat the sale as unknown. Its earliest start publishes it. */
static inline bool
sk_sale_is_hidden(const sk_sale_t *sale, int64_t now_ms)
{
    return sale->hidden && now_ms < sk_sale_get_start_ms(sale, sale->early_starts_at_ms != 0);
}

static inline uint32_t
sk_sale_get_free_units(const sk_sale_t *sale, const sk_counters_t *counters, uint32_t item)
{
    return sk_sale_is_ranked(sale) ? counters->items[item].free : counters->left[item];
}

/* The units of `item` that are reserved or unpaid, and so may become free again. */
uint32_t sk_sale_get_unpaid_units(const sk_sale_t *sale, const sk_counters_t *counters,
                                  uint32_t item);

static inline uint64_t
sk_sale_count_gate_slots(const sk_sale_t *sale)
{
    return sale->gate * sk_sale_sum_stock(sale);
}

void sk_counters_encode(const sk_counters_t *counters, uint32_t item_count, sk_buf_t *out);

/* Returns false unless the SK_COUNTER_MARK field is set: BITFIELD recreates a lost key as zeros. */
[[nodiscard]] bool sk_counters_decode(sk_text_t value, sk_counters_t *counters);

/* The same, but sets only the first `item_count` items and leaves the others as they are. */
[[nodiscard]] bool sk_counters_decode_items(sk_text_t value, uint32_t item_count,
                                            sk_counters_t *counters);
[[nodiscard]] bool sk_counters_are_initialized(sk_text_t value);

/* SK_SALE_OPEN, SK_SALE_ALL_HELD or SK_SALE_SOLD_OUT: the state while the sale is selling. */
sk_sale_state_e sk_sale_get_stock_state(const sk_sale_t *sale, const sk_counters_t *counters);

/* The state for buyers without early access. */
sk_sale_state_e sk_sale_get_state(const sk_sale_t *sale, const sk_counters_t *counters,
                                  int64_t now_ms);
const char *sk_sale_state_get_name(sk_sale_state_e state);

/* Writes an item's `limit` and `group` into an open object. */
void sk_item_write_settings(sk_json_t *json, const sk_item_t *item);

/* Writes the members of the public sale object. The caller begins and ends the object. */
void sk_sale_write_members(sk_json_t *json, const sk_sale_t *sale, const sk_counters_t *counters,
                           int64_t now_ms);

#endif
