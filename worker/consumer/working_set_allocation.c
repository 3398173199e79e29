/* Allocates a ranked sale's units to its orders, in rank order. */
#include "worker/consumer/working_set_allocation.h"

#include <sys/param.h>

#include "generated/sql.h"
#include "worker/postgres/orders.h"
#include "worker/postgres/sales.h"
#include "worker/runtime/log.h"

constexpr int SERVED_PER_TRANSACTION_MAX = 4 * SK_ALLOCATION_CHUNK_MAX;

/* While the stock is being lowered, only the lower stock is allocated. */
static int64_t
get_allocatable_units(const sk_working_set_item_t *item)
{
    int64_t stock = item->wanted_stock == SK_NO_PENDING_STOCK
                        ? item->stock
                        : MIN(item->stock, item->wanted_stock);
    return stock - item->allocated;
}

static int64_t
count_free_slots(const sk_working_set_sale_t *sale, const sk_working_set_item_t *item)
{
    return sk_count_free_slots(sale->ranking.gate, item->stock,
                               item->allocated + item->ranking.waiting_units);
}

static sk_change_t
get_waiting_change(const sk_working_set_item_t *item, uint32_t index)
{
    return (sk_change_t){SK_CHANGE_WAITING, .item = index,
                         .free = (uint32_t) (item->stock - item->allocated),
                         .waiting = (uint32_t) item->ranking.waiting_count,
                         .lost = (uint32_t) item->ranking.lost_count};
}

static void
read_ranking(sk_working_set_sale_t *sale, const PGresult *rows, int row)
{
    uint32_t index = (uint32_t) sk_db_get_number(rows, row, "item");
    sk_working_set_item_t *item = &sale->items.at[index];

    if (index == 0) {
        int64_t draw_at_ms = sk_db_get_number(rows, row, "draw_at");
        sale->ranking = (sk_sale_ranking_t){
            .gate = (uint32_t) sk_db_get_number(rows, row, "gate"),
            .draw_at_ms = draw_at_ms,
            .last_rank = sk_db_get_number(rows, row, "last_rank"),
            .clock_ms = sk_db_get_number(rows, row, "clock_at"),
            .is_paused = sk_db_get_number(rows, row, "paused"),
            .is_ended = sk_db_get_number(rows, row, "is_ended"),
            .has_all_ranks = draw_at_ms == 0 || sk_db_get_number(rows, row, "is_ranked")};
    }
    item->ranking.waiting_count = sk_db_get_number(rows, row, "waiting");
    item->ranking.waiting_units = sk_db_get_number(rows, row, "waiting_units");
    item->ranking.lost_count = sk_db_get_number(rows, row, "lost");
    item->ranking.slots_in_redis = count_free_slots(sale, item);

    sk_change_t loaded = get_waiting_change(item, index);
    item->ranking.loaded =
        (sk_item_counters_t){.free = loaded.free, .waiting = loaded.waiting, .lost = loaded.lost};
}

void
sk_working_set_load_rankings(sk_working_set_t *working_set, sk_db_t *db)
{
    sk_rows_t numbers = {};

    for (size_t i = 0; i < working_set->sales.count && !working_set->out_of_memory; i++) {
        if (working_set->sales.at[i].is_ranked) {
            sk_rows_add(&numbers, SK_VALUES(sk_bind_int(working_set->sales.at[i].number)));
        }
    }
    PGresult *rows = sk_db_query_rows(db, sk_sql_allocations_select_for_working_set, &numbers);
    for (int row = 0; row < PQntuples(rows); row++) {
        uint32_t number = (uint32_t) sk_db_get_number(rows, row, "sale");
        read_ranking(sk_working_set_find_sale(working_set, number), rows, row);
    }
    PQclear(rows);
    sk_rows_free(&numbers);
}

static bool
is_allocating(const sk_sale_ranking_t *ranking)
{
    return !ranking->is_paused && !ranking->is_ended;
}

/* Returns the first line of `order` that the free units cannot serve, or null. */
static const sk_order_line_t *
find_blocked_line(const sk_working_set_sale_t *sale, const sk_order_t *order)
{
    for (uint32_t i = 0; i < order->line_count; i++) {
        if (get_allocatable_units(&sale->items.at[order->lines[i].item]) <
            order->lines[i].quantity) {
            return &order->lines[i];
        }
    }
    return nullptr;
}

bool
sk_working_set_has_units(const sk_working_set_sale_t *sale, const sk_order_t *order)
{
    return find_blocked_line(sale, order) == nullptr;
}

bool
sk_working_set_can_serve_now(const sk_working_set_sale_t *sale, const sk_order_t *order)
{
    for (uint32_t i = 0; i < order->line_count; i++) {
        if (sale->items.at[order->lines[i].item].ranking.waiting_count > 0) {
            return false;
        }
    }
    return is_allocating(&sale->ranking) && sale->ranking.has_all_ranks &&
           sk_working_set_has_units(sale, order);
}

/* `sign` is 1 when `order` starts waiting, and -1 when it stops. */
static void
count_waiting_order(sk_working_set_sale_t *sale, const sk_order_t *order, int64_t sign)
{
    for (uint32_t i = 0; i < order->line_count; i++) {
        sk_item_ranking_t *ranking = &sale->items.at[order->lines[i].item].ranking;
        ranking->waiting_count += sign;
        ranking->waiting_units += sign * order->lines[i].quantity;
        ranking->lost_count += order->state == SK_ORDER_LOST;
    }
}

void
sk_working_set_serve_order(const sk_working_set_t *working_set, sk_working_set_sale_t *sale,
                           sk_order_t *order)
{
    order->state = SK_ORDER_UNPAID;
    order->pay_by_ms = working_set->now_ms + sale->pay_within_ms;
    for (uint32_t i = 0; i < order->line_count; i++) {
        sale->items.at[order->lines[i].item].allocated += order->lines[i].quantity;
    }
    sk_buf_add(&sale->expiring, order->id.bytes, sizeof(order->id.bytes));
    sk_working_set_log_change(sale,
                              &(sk_change_t){SK_CHANGE_ORDER, SK_EVENT_CREATED, .order = order});
    if (order->amount == 0) {
        sk_working_set_mark_paid(sale, order, nullptr);
    }
}

static int64_t
take_arrival_rank(sk_sale_ranking_t *ranking)
{
    ranking->is_changed = true;
    return ++ranking->last_rank;
}

/* False in a queue, whose `draw_at_ms` is zero. */
static bool
is_draw_open(const sk_sale_ranking_t *ranking)
{
    return ranking->clock_ms < ranking->draw_at_ms;
}

void
sk_working_set_enqueue_order(const sk_working_set_t *working_set, sk_working_set_sale_t *sale,
                             sk_order_t *order)
{
    sk_sale_ranking_t *ranking = &sale->ranking;
    bool is_entry = is_draw_open(ranking) && order->created_at_ms < ranking->draw_at_ms;

    order->rank = is_entry ? SK_RANK_UNDRAWN : take_arrival_rank(ranking);
    if (sk_working_set_can_serve_now(sale, order)) {
        sk_working_set_serve_order(working_set, sale, order);
    } else {
        order->state = SK_ORDER_WAITING;
        order->pay_by_ms = 0;
        count_waiting_order(sale, order, 1);
        sk_working_set_log_change(sale, &(sk_change_t){SK_CHANGE_ORDER, .order = order});
    }
}

void
sk_working_set_withdraw_order(sk_working_set_t *working_set, sk_working_set_order_t *row)
{
    sk_working_set_sale_t *sale =
        sk_working_set_find_sale(working_set, sk_id_get_sale(&row->order.id));

    /* A rank by arrival takes it out of the draw. After the close, the entries are fixed. */
    if (row->order.rank == SK_RANK_UNDRAWN && is_draw_open(&sale->ranking)) {
        row->order.rank = take_arrival_rank(&sale->ranking);
    }
    row->order.state = SK_ORDER_CANCELLED;
    row->changed = true;
    count_waiting_order(sale, &row->order, -1);
    sk_working_set_log_change(sale, &(sk_change_t){SK_CHANGE_ORDER, .order = &row->order});
}

void
sk_working_set_apply_clock(const sk_working_set_t *working_set, const sk_clock_t *clock)
{
    sk_working_set_sale_t *sale = sk_working_set_find_sale(working_set, clock->sale);

    if (sale != nullptr && sale->is_ranked && clock->now_ms > sale->ranking.clock_ms) {
        sale->ranking.clock_ms = clock->now_ms;
        sale->ranking.is_changed = true;
    }
}

void
sk_working_set_close_lost(const sk_working_set_t *working_set, sk_working_set_sale_t *sale,
                          sk_db_t *db)
{
    PGresult *rows = sk_db_query(
        db, sk_sql_allocations_close_lost,
        SK_VALUES(sk_bind_int(sale->number), sk_bind_bool(sale->ranking.is_ended),
                  sk_bind_int(SK_ALLOCATION_CHUNK_MAX), sk_bind_time(working_set->now_ms)));
    sk_order_reader_t reader = sk_order_reader_create(rows);
    sk_order_t order;

    for (int row = 0; row < PQntuples(rows); row++) {
        if (!sk_order_read_row(&reader, row, &order)) {
            sk_db_abort(db, sk_get_error());
            break;
        }
        count_waiting_order(sale, &order, -1);
        sk_working_set_log_change(sale, &(sk_change_t){SK_CHANGE_ORDER, .order = &order});
    }
    PQclear(rows);
}

/*
 * Returns null if no item has both free units and waiting orders. Sets `row_limit`, which grows
 * with `blocked_count` so that a long run of blocked orders takes few queries.
 */
static PGresult *
select_next_orders(const sk_working_set_sale_t *sale, sk_db_t *db, int64_t above_rank,
                   size_t blocked_count, int64_t *row_limit)
{
    /* Until every entry has its rank, an order that arrived later may be behind an unranked one. */
    int64_t below_rank = sale->ranking.has_all_ranks ? INT64_MAX : SK_RANK_UNDRAWN;
    sk_rows_t items = {};

    *row_limit = (int64_t) blocked_count;
    for (size_t i = 0; i < sale->items.count; i++) {
        const sk_working_set_item_t *item = &sale->items.at[i];
        *row_limit += MIN(MAX(get_allocatable_units(item), 0), item->ranking.waiting_count);
    }
    *row_limit = MIN(*row_limit, SK_ALLOCATION_CHUNK_MAX);
    for (uint32_t i = 0; i < sale->items.count; i++) {
        const sk_working_set_item_t *item = &sale->items.at[i];
        if (get_allocatable_units(item) > 0 && item->ranking.waiting_count > 0) {
            sk_rows_add(&items, SK_VALUES(sk_bind_int(sale->number), sk_bind_int(i),
                                          sk_bind_int(get_allocatable_units(item)),
                                          sk_bind_bigint(above_rank), sk_bind_bigint(below_rank),
                                          sk_bind_int(*row_limit)));
        }
    }
    PGresult *rows = sk_db_query_rows(db, sk_sql_allocations_select_next, &items);
    sk_rows_free(&items);
    return rows;
}

/* Free units only decrease here, so an order that does not fit is never read again. */
static void
serve_waiting_orders(const sk_working_set_t *working_set, sk_working_set_sale_t *sale, sk_db_t *db)
{
    sk_rows_t served = {};
    sk_rows_t blocked = {};
    sk_order_t order = {.rank = 0};
    char id[SK_ID_TEXT_LEN + 1];

    for (bool has_more = true;
         has_more && served.count + blocked.count < SERVED_PER_TRANSACTION_MAX;) {
        int64_t row_limit;
        PGresult *rows = select_next_orders(sale, db, order.rank, blocked.count, &row_limit);
        sk_order_reader_t reader = sk_order_reader_create(rows);

        for (int row = 0; row < PQntuples(rows); row++) {
            if (!sk_order_read_row(&reader, row, &order)) {
                sk_db_abort(db, sk_get_error());
            } else if (sk_working_set_has_units(sale, &order)) {
                count_waiting_order(sale, &order, -1);
                sk_working_set_serve_order(working_set, sale, &order);
                sk_id_format(&order.id, id);
                sk_rows_add(&served,
                            SK_VALUES(sk_bind_string(id), sk_bind_time(order.pay_by_ms),
                                      sk_bind_time(
                                          order.state == SK_ORDER_PAID ? working_set->now_ms : 0)));
            } else if (order.line_count > 1) {
                sk_id_format(&order.id, id);
                sk_rows_add(&blocked,
                            SK_VALUES(sk_bind_string(id),
                                      sk_bind_int(find_blocked_line(sale, &order)->item)));
            }
        }
        has_more = rows != nullptr && PQntuples(rows) == row_limit;
        PQclear(rows);
    }
    sk_db_write_rows(db, sk_sql_allocations_serve, &served);
    sk_db_write_rows(db, sk_sql_allocations_set_blocked_items, &blocked);
}

static void
log_counters(sk_working_set_sale_t *sale)
{
    for (uint32_t i = 0; i < sale->items.count; i++) {
        const sk_working_set_item_t *item = &sale->items.at[i];
        const sk_item_counters_t *loaded = &item->ranking.loaded;
        int64_t slots_delta = count_free_slots(sale, item) - item->ranking.slots_in_redis;
        sk_change_t change = get_waiting_change(item, i);

        if (slots_delta != 0 || item->paid_delta != 0) {
            sk_working_set_log_change(sale, &(sk_change_t){SK_CHANGE_COUNT, .item = i,
                                                           .left = slots_delta,
                                                           .paid = item->paid_delta});
        }
        if (change.free != loaded->free || change.waiting != loaded->waiting ||
            change.lost != loaded->lost) {
            sk_working_set_log_change(sale, &change);
        }
    }
}

void
sk_working_set_allocate(sk_working_set_t *working_set, sk_db_t *db)
{
    for (size_t i = 0; i < working_set->sales.count; i++) {
        sk_working_set_sale_t *sale = &working_set->sales.at[i];
        const sk_sale_ranking_t *ranking = &sale->ranking;
        if (!sale->is_ranked) {
            continue;
        }
        if (is_allocating(ranking) && !is_draw_open(ranking)) {
            serve_waiting_orders(working_set, sale, db);
        }
        log_counters(sale);
        if (ranking->is_changed) {
            sk_db_execute(db, sk_sql_allocations_update,
                          SK_VALUES(sk_bind_int(sale->number), sk_bind_bigint(ranking->last_rank),
                                    sk_bind_time(ranking->clock_ms)));
        }
        if (sale->expiring.failed) {
            sk_db_abort(db, "out of memory");
        }
    }
}
