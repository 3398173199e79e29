/* Leases of tokens for cluster-wide rate limits. */
#ifndef SK_MODULE_ADMISSION_RATE_LIMIT_LEASE_H
#define SK_MODULE_ADMISSION_RATE_LIMIT_LEASE_H

#include "module/admission/rate_limit.h"

void sk_leases_start(void);

/* Whether a cluster-wide limit can use Redis; otherwise it must keep to its local share. */
bool sk_leases_are_available(int64_t now_ms);

/* Suspends `request` until a lease for `bucket` ends and then admits it again, or sends 503. */
void sk_lease_await(sk_request_t *request, const sk_limit_t *limit, sk_bucket_t *bucket,
                    sk_text_t key);

#endif
