/*
 * The concurrency limit, seckill_window: at most `window_size` purchases of this nginx instance are
 * in flight, and a bounded FIFO queue waits behind them.
 */
#ifndef SK_MODULE_ADMISSION_CONCURRENCY_LIMIT_H
#define SK_MODULE_ADMISSION_CONCURRENCY_LIMIT_H

#include "module/backend/dispatch.h"

constexpr int SK_WINDOW_SIZE = 8192;
constexpr int SK_WINDOW_QUEUE = 32768;
constexpr int SK_WINDOW_TIMEOUT_MS = 2000;

typedef struct {
    int64_t in_flight;
    int64_t waiting;
    int64_t oldest_ticket; /* among the calls queued in other processes */
} sk_window_usage_t;

void sk_window_start(const sk_main_conf_t *conf);

/* Takes ownership of `call`, and later submits or rejects it. */
void sk_window_enter(sk_call_t *call);

char *sk_parse_window_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

/* The totals of all processes. */
sk_window_usage_t sk_window_get_usage(int64_t now_ms);

#endif
