/* A set-associative table of truncated digests. */
#include "core/auth/signature_cache.h"

typedef struct {
    uint64_t tag[2];
    uint64_t set_hash;
    uint64_t way_hash;
} digest_parts_t;

static_assert(sizeof(digest_parts_t) == SK_MAC_SIZE);

bool
sk_signature_cache_contains(const sk_signature_cache_t *cache,
                            const unsigned char digest[SK_MAC_SIZE])
{
    digest_parts_t parts;

    memcpy(&parts, digest, sizeof(parts));
    auto set = cache->entries[parts.set_hash % SK_SIGNATURE_CACHE_SET_COUNT];
    for (size_t way = 0; way < SK_SIGNATURE_CACHE_WAYS; way++) {
        if (set[way][0] == parts.tag[0] && set[way][1] == parts.tag[1]) {
            return true;
        }
    }
    return false;
}

void
sk_signature_cache_add(sk_signature_cache_t *cache, const unsigned char digest[SK_MAC_SIZE])
{
    digest_parts_t parts;
    size_t way = 0;

    memcpy(&parts, digest, sizeof(parts));
    auto set = cache->entries[parts.set_hash % SK_SIGNATURE_CACHE_SET_COUNT];
    while (way < SK_SIGNATURE_CACHE_WAYS && set[way][0] != 0) {
        way++;
    }
    if (way == SK_SIGNATURE_CACHE_WAYS) {
        /* It depends on the set's content, so two tokens do not evict each other for ever. */
        way = (parts.way_hash + set[0][0] + set[1][0] + set[2][0] + set[3][0]) %
              SK_SIGNATURE_CACHE_WAYS;
    }
    set[way][0] = parts.tag[0];
    set[way][1] = parts.tag[1];
}
