/*
 * The keys at a login provider's URL. One process of a node fetches them into shared memory, where
 * they survive a reload and an outage of the provider. The configuration's pool owns a source.
 */
#ifndef SK_MODULE_ADMISSION_JWKS_SOURCE_H
#define SK_MODULE_ADMISSION_JWKS_SOURCE_H

#include "module/http/context.h"

#include "core/auth/jwt.h"

typedef struct sk_jwks_source_s {
    ngx_str_t url;     /* null data: there is no source */
    ngx_str_t ca_file; /* null data: the system's certificates */
    ngx_msec_t refresh_ms;

    sk_jwt_t *jwt; /* receives the keys */
    uint64_t loaded_version;
    ngx_shm_zone_t *zone;
    struct sk_jwks_source_s *next;
} sk_jwks_source_t;

/* Declares the source's zone, and adds it to those that the worker processes refresh. */
char *sk_jwks_register_source(ngx_conf_t *cf, sk_jwks_source_t *source, sk_jwt_t *jwt);

/* Loads newer keys from shared memory. Returns true if there were any. */
bool sk_jwks_sync(sk_jwks_source_t *source);

/* Starts each fetch that is due and that no other process has started. */
void sk_jwks_handle_tick(int64_t now_ms);

/*
 * For a request whose key is unknown. Returns true if it has been suspended, to be admitted again
 * after a fetch. Returns false if the keys are newer than the request, or no fetch is allowed yet.
 */
[[nodiscard]] bool sk_jwks_await_refresh(sk_jwks_source_t *source, sk_request_t *request);

#endif
