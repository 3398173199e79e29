/* Redis key names, and RabbitMQ queue names and routing keys. */
#include "core/protocol/keys.h"

#include <assert.h>
#include <openssl/sha.h>

#include "core/base/text.h"

/* `parts` consists of numbers and constants, so it always fits. */
static sk_name_t
copy_name(sk_buf_t *parts)
{
    sk_name_t name;

    assert(parts->len < sizeof(name.text));
    name.len = parts->len;
    memcpy(name.text, parts->data, parts->len);
    name.text[name.len] = '\0';
    return name;
}

constexpr int NO_EPOCH = -1;

static sk_name_t
format_sale_key(uint32_t sale, int64_t epoch, const char *kind_name, const char *suffix)
{
    char storage[sizeof(sk_name_t)];
    sk_buf_t parts = SK_BUF_ON(storage);

    sk_buf_add_string(&parts, "seckill:{");
    sk_buf_add_decimal(&parts, sale);
    sk_buf_add_string(&parts, "}:");
    if (epoch != NO_EPOCH) {
        sk_buf_add_decimal(&parts, epoch);
        sk_buf_add_string(&parts, ":");
    }
    sk_buf_add_string(&parts, kind_name);
    sk_buf_add_string(&parts, suffix);
    return copy_name(&parts);
}

sk_name_t
sk_format_record_key(uint32_t sale)
{
    return format_sale_key(sale, NO_EPOCH, "sale", "");
}

sk_name_t
sk_format_gate_key(uint32_t sale)
{
    return format_sale_key(sale, NO_EPOCH, "gate", "");
}

sk_name_t
sk_format_epoch_key(sk_key_e kind, uint32_t sale, uint32_t epoch)
{
    static const char *const kind_names[SK_KEY_KIND_COUNT] = {
        [SK_KEY_COUNTERS] = "counters", [SK_KEY_APPLIED] = "applied",
        [SK_KEY_LOCKS] = "locks",       [SK_KEY_HOLDS] = "holds",
        [SK_KEY_PAST] = "past",         [SK_KEY_ORDERS] = "orders",
        [SK_KEY_JOURNAL] = "journal",   [SK_KEY_CHANGED] = "changed",
        [SK_KEY_WAITING] = "waiting",   [SK_KEY_HEARTBEAT] = "heartbeat",
        [SK_KEY_PAID] = "paid",
    };
    return format_sale_key(sale, epoch, kind_names[kind], "");
}

sk_name_t
sk_format_snapshot_key(uint32_t epoch, const sk_id_t *batch)
{
    char id[SK_ID_TEXT_LEN + 1];

    sk_id_format(batch, id);
    return format_sale_key(sk_id_get_sale(batch), epoch, "snapshot:", id);
}

sk_name_t
sk_format_limit_key(sk_text_t zone, sk_text_t key)
{
    unsigned char digests[2][SHA256_DIGEST_LENGTH];
    char storage[sizeof(sk_name_t)];
    sk_buf_t parts = SK_BUF_ON(storage);

    SHA256((const unsigned char *) zone.data, zone.len, digests[0]);
    SHA256((const unsigned char *) key.data, key.len, digests[1]);
    sk_buf_add_string(&parts, "seckill:limit:");
    sk_text_add_hex(&parts, digests[0], 8);
    sk_text_add_hex(&parts, digests[1], 16);
    return copy_name(&parts);
}

sk_name_t
sk_format_queue_name(uint32_t queue)
{
    char storage[sizeof(sk_name_t)];
    sk_buf_t parts = SK_BUF_ON(storage);

    sk_buf_add_string(&parts, "seckill.queue.");
    sk_buf_add_decimal(&parts, queue);
    return copy_name(&parts);
}

sk_name_t
sk_format_epoch_routing_key(uint32_t sale, uint32_t epoch)
{
    char storage[sizeof(sk_name_t)];
    sk_buf_t parts = SK_BUF_ON(storage);

    sk_buf_add_string(&parts, "orders.");
    sk_buf_add_decimal(&parts, sale);
    sk_buf_add_string(&parts, ".");
    sk_buf_add_decimal(&parts, epoch);
    return copy_name(&parts);
}
