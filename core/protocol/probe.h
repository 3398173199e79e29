/* A probe is a message that changes nothing. It tests a binding, a queue or a subscription. */
#ifndef SK_CORE_PROTOCOL_PROBE_H
#define SK_CORE_PROTOCOL_PROBE_H

#include "core/protocol/message.h"

constexpr size_t SK_PROBE_SIZE_MAX = 32;

/* Appends a whole message. `sale` is zero for a probe that concerns no sale. */
void sk_probe_encode(sk_buf_t *out, uint32_t sale, int64_t sent_at_ms);

bool sk_part_is_probe(const sk_part_t *part);

#endif
