#include "core/protocol/probe.h"

/* An `expire` part, since no row of expiries has the id zero. */
void
sk_probe_encode(sk_buf_t *out, uint32_t sale, int64_t sent_at_ms)
{
    sk_message_begin(out, sent_at_ms);
    sk_message_append_part(out, &(sk_part_t){SK_PART_EXPIRE, .expire.sale = sale});
}

bool
sk_part_is_probe(const sk_part_t *part)
{
    return part->kind == SK_PART_EXPIRE && part->expire.expiry == 0;
}
