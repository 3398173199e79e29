/* Encodes and decodes the lists of buyers whose orders have changed. */
#include "core/protocol/changed_buyers.h"

/* 32-bit FNV-1a. */
uint32_t
sk_buyer_get_fingerprint(const char *buyer)
{
    uint32_t hash = 0x811c9dc5;

    for (; *buyer != '\0'; buyer++) {
        hash = (hash ^ (unsigned char) *buyer) * 0x01000193;
    }
    return hash;
}

void
sk_changed_buyers_begin(sk_buf_t *member, int64_t after, int64_t last)
{
    sk_wire_add_number(member, (uint64_t) after);
    sk_wire_add_number(member, (uint64_t) last);
}

void
sk_changed_buyers_add(sk_buf_t *member, const char *buyer)
{
    sk_wire_add_number(member, sk_buyer_get_fingerprint(buyer));
}

bool
sk_changed_buyers_read(sk_text_t member, int64_t *applied, sk_buf_t *fingerprints)
{
    sk_reader_t in = {.rest = member};

    (void) sk_wire_read_i64(&in, *applied);
    int64_t last = sk_wire_read_i64(&in, INT64_MAX);
    while (!in.failed && in.rest.len > 0) {
        uint32_t fingerprint = sk_wire_read_u32(&in, UINT32_MAX);
        sk_buf_add(fingerprints, &fingerprint, sizeof(fingerprint));
    }
    if (in.failed || fingerprints->failed || last <= *applied) {
        return false;
    }
    *applied = last;
    return true;
}
