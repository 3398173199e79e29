/*
 * A sale's heartbeat: a Redis key that exists only while some nginx could take a payment for the
 * sale. Its value is the time at which it was created, in milliseconds on the catalog's clock.
 */
#ifndef SK_MODULE_BACKEND_HEARTBEAT_H
#define SK_MODULE_BACKEND_HEARTBEAT_H

#include "clients/redis/pipeline.h"
#include "module/backend/thread_pool.h"

/* Slightly less than three cache refreshes. */
constexpr int SK_HEARTBEAT_INTERVAL_MS = 250;

/*
 * Resets `pipeline` to the commands that renew the heartbeat of an available sale. Returns false,
 * and builds nothing, if `pool` cannot publish payment notifications.
 */
[[nodiscard]] bool sk_heartbeat_build(sk_pipeline_t *pipeline, const sk_thread_pool_t *pool,
                                      uint32_t sale, uint32_t epoch, int64_t now_ms);

#endif
