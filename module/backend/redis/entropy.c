/* Refills the random bytes from OpenSSL. */
#include "module/backend/redis/entropy.h"

#include <openssl/rand.h>

const unsigned char *
sk_entropy_draw(sk_entropy_t *entropy, size_t count)
{
    if (entropy->count < count) {
        size_t missing_count = SK_BATCH_MAX - entropy->count;
        if (RAND_bytes(entropy->unused + entropy->count * SK_ID_RANDOM_BYTES,
                       (int) missing_count * SK_ID_RANDOM_BYTES) != 1) {
            return nullptr;
        }
        entropy->count = SK_BATCH_MAX;
    }
    entropy->count -= count;
    return entropy->unused + entropy->count * SK_ID_RANDOM_BYTES;
}
