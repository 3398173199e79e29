/* Adds one member to SK_KEY_CHANGED, and removes the oldest. */
#include "worker/redis/changed_buyers.h"

#include "core/protocol/change.h"
#include "core/protocol/changed_buyers.h"

void
sk_cache_append_changed_buyers(sk_pipeline_t *transaction, const sk_span_t *span)
{
    sk_name_t key = sk_format_epoch_key(SK_KEY_CHANGED, span->sale, span->epoch);
    sk_change_reader_t reader = {.in.rest = span->payloads};
    sk_buf_t member = {};

    /* A span that changes no order is written too, or readers would find a gap. */
    sk_changed_buyers_begin(&member, span->first - 1, span->last);
    for (sk_change_t change; sk_change_read_next(&reader, &change);) {
        if (change.order != nullptr) {
            sk_changed_buyers_add(&member, change.order->buyer);
        }
    }
    sk_pipeline_add_key_command(transaction, "ZADD", key);
    sk_pipeline_append_number(transaction, span->last);
    sk_pipeline_append_argument(transaction, sk_buf_get_text(&member));
    transaction->commands.failed |= member.failed;
    sk_buf_free(&member);

    sk_pipeline_add_key_command(transaction, "ZREMRANGEBYRANK", key);
    sk_pipeline_append_number(transaction, 0);
    sk_pipeline_append_number(transaction, -SK_CHANGED_BUYERS_RETAINED - 1);
}
