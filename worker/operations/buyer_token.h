/* Signs an HS256 buyer token, for testing. No I/O. */
#ifndef SK_WORKER_OPERATIONS_BUYER_TOKEN_H
#define SK_WORKER_OPERATIONS_BUYER_TOKEN_H

#include "core/base/buffer.h"
#include "worker/operations/error.h"

typedef struct {
    const char *buyer;
    sk_text_t secret;
    int64_t expires_at_ms;
    const char *issuer;   /* may be null */
    const char *audience; /* may be null */
} sk_buyer_token_request_t;

/* Appends the JWT to `token`. An error never contains the secret. */
[[nodiscard]] bool sk_sign_buyer_token(const sk_buyer_token_request_t *request, sk_buf_t *token,
                                       sk_error_t *error);

#endif
