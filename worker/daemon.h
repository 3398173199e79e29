/* `seckill worker`: runs the threads until a signal arrives. */
#ifndef SK_WORKER_DAEMON_H
#define SK_WORKER_DAEMON_H

#include "worker/runtime/connections.h"

/*
 * Requires all three URLs. Waits for servers that are down, for `seckill migrate`, and for workers
 * of an older format to stop. The first SIGTERM or SIGINT drains the queues and returns; a second
 * exits. Fails if it cannot start, once the schema is newer than this release, or if a
 * server belongs to another deployment.
 */
[[nodiscard]] bool sk_worker_run(const sk_settings_t *settings);

#endif
