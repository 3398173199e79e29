/* A fast hash for in-memory tables. A secret seed prevents clients from choosing collisions. */
#ifndef SK_CORE_BASE_HASH_H
#define SK_CORE_BASE_HASH_H

#include "core/base/buffer.h"

static inline uint64_t
sk_hash_mix(uint64_t a, uint64_t b)
{
    __extension__ unsigned __int128 product = (unsigned __int128) a * b;
    return (uint64_t) product ^ (uint64_t) (product >> 64);
}

static inline uint64_t
sk_hash_text(uint64_t seed, sk_text_t text)
{
    const uint64_t multiplier = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = sk_hash_mix(seed ^ text.len, multiplier);

    for (size_t offset = 0; offset < text.len; offset += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, text.data + offset,
               text.len - offset < sizeof(word) ? text.len - offset : sizeof(word));
        hash = sk_hash_mix(hash ^ word, multiplier) + seed;
    }
    return sk_hash_mix(hash, multiplier);
}

#endif
