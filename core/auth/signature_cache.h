/*
 * A set of the digests of tokens whose signature has been verified. It may be in shared memory, and
 * needs no lock: an entry that two writers have mixed matches no digest that anyone can find.
 */
#ifndef SK_CORE_AUTH_SIGNATURE_CACHE_H
#define SK_CORE_AUTH_SIGNATURE_CACHE_H

#include "core/base/mac.h"

constexpr size_t SK_SIGNATURE_CACHE_SET_COUNT = 1 << 18;
constexpr size_t SK_SIGNATURE_CACHE_WAYS = 4;

/* A zeroed cache is empty. An entry is 128 bits of a digest, and other bits select its set. */
typedef struct {
    alignas(64) _Atomic uint64_t entries[SK_SIGNATURE_CACHE_SET_COUNT][SK_SIGNATURE_CACHE_WAYS][2];
} sk_signature_cache_t;

[[nodiscard]] bool sk_signature_cache_contains(const sk_signature_cache_t *cache,
                                               const unsigned char digest[SK_MAC_SIZE]);

/* If the digest's set is full, this evicts one entry. */
void sk_signature_cache_add(sk_signature_cache_t *cache, const unsigned char digest[SK_MAC_SIZE]);

#endif
