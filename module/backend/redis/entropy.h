/*
 * Random bytes for order ids, generated in bulk, since a call to OpenSSL costs far more than its
 * bytes.
 */
#ifndef SK_MODULE_BACKEND_REDIS_ENTROPY_H
#define SK_MODULE_BACKEND_REDIS_ENTROPY_H

#include "core/model/batch.h"

/* A zeroed value is ready for use. */
typedef struct {
    unsigned char unused[SK_BATCH_MAX * SK_ID_RANDOM_BYTES];
    size_t count; /* in units of SK_ID_RANDOM_BYTES */
} sk_entropy_t;

/*
 * Returns the bytes for `count` ids, at most SK_BATCH_MAX, valid until the next call. Returns null
 * if OpenSSL fails.
 */
[[nodiscard]] const unsigned char *sk_entropy_draw(sk_entropy_t *entropy, size_t count);

#endif
