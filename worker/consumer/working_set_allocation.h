/*
 * The working set of a ranked sale: ranks for new orders, withdrawals, and serving and closing
 * waiting orders. Every function requires the sale's lock, and a failure fails the transaction.
 */
#ifndef SK_WORKER_CONSUMER_WORKING_SET_ALLOCATION_H
#define SK_WORKER_CONSUMER_WORKING_SET_ALLOCATION_H

#include "worker/consumer/working_set.h"

/* How many waiting orders one statement ranks, serves or closes. */
constexpr int SK_ALLOCATION_CHUNK_MAX = 2048;

/* Loads `ranking` of each ranked sale and its items. Call after the sales are loaded. */
void sk_working_set_load_rankings(sk_working_set_t *working_set, sk_db_t *db);

/* Whether a ranked sale is allocating, all of `order`'s lines fit, and nobody waits for them. */
bool sk_working_set_can_serve_now(const sk_working_set_sale_t *sale, const sk_order_t *order);

/* Makes `order` unpaid: allocates its units, starts its payment window and logs order.created. */
void sk_working_set_serve_order(const sk_working_set_t *working_set, sk_working_set_sale_t *sale,
                                sk_order_t *order);

/* Gives a new order of a ranked sale its rank, and makes it unpaid or waiting. */
void sk_working_set_enqueue_order(const sk_working_set_t *working_set, sk_working_set_sale_t *sale,
                                  sk_order_t *order);

/* Cancels a waiting order. It emits no event. */
void sk_working_set_withdraw_order(sk_working_set_t *working_set, sk_working_set_order_t *row);

void sk_working_set_apply_clock(const sk_working_set_t *working_set, const sk_clock_t *clock);

/* Closes one chunk of the waiting orders that can no longer be served. */
void sk_working_set_close_lost(const sk_working_set_t *working_set, sk_working_set_sale_t *sale,
                               sk_db_t *db);

/*
 * For each ranked sale: serves waiting orders from the free units, and logs the counters. Call
 * once, after the orders are stored. Any orders beyond a few chunks are left to the allocator
 * thread.
 */
void sk_working_set_allocate(sk_working_set_t *working_set, sk_db_t *db);

/* Whether every line of `order` fits the free units. Also valid in an instant sale. */
bool sk_working_set_has_units(const sk_working_set_sale_t *sale, const sk_order_t *order);

#endif
