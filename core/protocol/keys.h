/* Redis key names, and RabbitMQ queue names and routing keys. Names are returned by value. */
#ifndef SK_CORE_PROTOCOL_KEYS_H
#define SK_CORE_PROTOCOL_KEYS_H

#include "core/model/order.h"

typedef struct {
    char text[128]; /* with a NUL */
    size_t len;
} sk_name_t;

static inline sk_text_t
sk_name_get_text(const sk_name_t *name)
{
    return (sk_text_t){name->text, name->len};
}

/*
 * A hash from each sale's number, in decimal, to its name. The field SK_CATALOG_MARK is written
 * only together with every sale's field, so its absence means that the catalog is incomplete. Its
 * value is the Redis instance id in decimal, which invalidates a marker restored from a snapshot.
 */
#define SK_KEY_CATALOG "seckill:{catalog}:sales"
#define SK_CATALOG_MARK "complete"

/* The workers' report (core/protocol/report.h), in the catalog's slot. */
#define SK_KEY_REPORT "seckill:{catalog}:report"

/* The deployment id, in lowercase hexadecimal. */
#define SK_KEY_DEPLOYMENT "seckill:{catalog}:deployment"
constexpr int SK_DEPLOYMENT_ID_LEN = 16;

/* seckill:{SALE}:sale, the sale's record, which names its epoch. */
sk_name_t sk_format_record_key(uint32_t sale);

/* seckill:{SALE}:gate, a sorted set of buyers, scored by the expiry time of their gate slots. */
sk_name_t sk_format_gate_key(uint32_t sale);

/* seckill:{SALE}:EPOCH:NAME */
typedef enum {
    SK_KEY_COUNTERS,  /* string: core/model/sale.h */
    SK_KEY_APPLIED,   /* string: the last change-log number applied, in decimal */
    SK_KEY_LOCKS,     /* set: buyers whose batch is between precheck and reservation */
    SK_KEY_HOLDS,     /* hash: buyer to their order that has the hold */
    SK_KEY_PAST,      /* hash: buyer to their latest order that is no longer live */
    SK_KEY_ORDERS,    /* hash: order id bytes to the stored order */
    SK_KEY_JOURNAL,   /* hash: the batch id's bytes to the batch */
    SK_KEY_CHANGED,   /* sorted set: core/protocol/changed_buyers.h */
    SK_KEY_WAITING,   /* sorted set: the lines of waiting orders, by sk_get_waiting_score */
    SK_KEY_HEARTBEAT, /* string: module/backend/heartbeat.h */
    SK_KEY_PAID,      /* sorted set: core/protocol/paid_list.h */
    SK_KEY_KIND_COUNT
} sk_key_e;

sk_name_t sk_format_epoch_key(sk_key_e kind, uint32_t sale, uint32_t epoch);

/* Sorts by item and then by rank. Every score is exact as a double. */
static inline int64_t
sk_get_waiting_score(uint32_t item, int64_t rank)
{
    static_assert(SK_ITEMS_MAX * (SK_RANK_MAX + 1) <= INT64_C(1) << 53);
    return item * (SK_RANK_MAX + 1) + rank;
}

/* seckill:{SALE}:EPOCH:snapshot:BATCH, the counters just before that batch's reservation. */
sk_name_t sk_format_snapshot_key(uint32_t epoch, const sk_id_t *batch);

/* seckill:limit:DIGEST, a cluster-wide token bucket. The digest keeps users' text out of keys. */
sk_name_t sk_format_limit_key(sk_text_t zone, sk_text_t key);

#define SK_AMQP_EXCHANGE "seckill"
constexpr int SK_QUEUE_COUNT = 4;

static inline uint32_t
sk_get_queue_index(uint32_t sale)
{
    return sale % SK_QUEUE_COUNT;
}

/* seckill.queue.N: the queue's name, and the routing key that always reaches it. */
sk_name_t sk_format_queue_name(uint32_t queue);

/* orders.SALE.EPOCH: the routing key of batches, bound only while that epoch is open. */
sk_name_t sk_format_epoch_routing_key(uint32_t sale, uint32_t epoch);

#endif
