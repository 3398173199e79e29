#include "worker/redis/hash_scan.h"

#include "core/base/text.h"

constexpr int HSCAN_COUNT = 1000;

bool
sk_scan_hash(sk_connections_t *connections, sk_name_t key, sk_hash_page_f *on_page, void *context)
{
    sk_pipeline_t pipeline = {};
    char cursor[32] = "0";
    bool ok;

    do {
        sk_pipeline_reset(&pipeline, sk_name_get_text(&key));
        size_t scan_index = sk_pipeline_add_key_command(&pipeline, "HSCAN", key);
        sk_pipeline_append_string(&pipeline, cursor);
        sk_pipeline_append_string(&pipeline, "COUNT");
        sk_pipeline_append_number(&pipeline, HSCAN_COUNT);
        ok = sk_execute_pipeline(connections, &pipeline);

        const redisReply *reply = sk_pipeline_get_reply(&pipeline, scan_index);
        ok = ok &&
             (sk_text_copy_plain(cursor, sizeof(cursor),
                                 sk_reply_get_text(sk_reply_get_element(reply, 0))) ||
              sk_fail("Redis: the reply to HSCAN %s has no cursor", key.text)) &&
             on_page(context, sk_reply_get_element(reply, 1));
    } while (ok && strcmp(cursor, "0") != 0);
    sk_pipeline_free(&pipeline);
    return ok;
}
