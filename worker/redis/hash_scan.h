/* Reads a Redis hash of any size, in pages. */
#ifndef SK_WORKER_REDIS_HASH_SCAN_H
#define SK_WORKER_REDIS_HASH_SCAN_H

#include "worker/runtime/connections.h"

/* `entries` alternates fields and values. To stop the scan, return sk_fail(...). */
typedef bool sk_hash_page_f(void *context, const redisReply *entries);

/* Calls `on_page` until it has seen every field of `key`. A field may be seen twice. */
[[nodiscard]] bool sk_scan_hash(sk_connections_t *connections, sk_name_t key,
                                sk_hash_page_f *on_page, void *context);

#endif
