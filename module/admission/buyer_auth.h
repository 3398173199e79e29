/* Buyer authentication. */
#ifndef SK_MODULE_ADMISSION_BUYER_AUTH_H
#define SK_MODULE_ADMISSION_BUYER_AUTH_H

#include "module/http/context.h"

/*
 * Sets `request->buyer`, which stays empty without a valid login. Returns the reason for a 401, or
 * null. A JWT is verified once.
 */
const char *sk_buyer_identify(sk_request_t *request);

/* Returns false after sending 401 or 503, or suspending `request` until its key is fetched. */
[[nodiscard]] bool sk_buyer_require(sk_request_t *request);

/* Whether `request` has a JWT that is not verified yet, and its location has a public key. */
bool sk_buyer_needs_public_key_check(const sk_request_t *request);

#endif
