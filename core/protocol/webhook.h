/* The rules of webhook delivery that need no connection. All functions are thread-safe. */
#ifndef SK_CORE_PROTOCOL_WEBHOOK_H
#define SK_CORE_PROTOCOL_WEBHOOK_H

#include <sys/socket.h>

#include "core/base/buffer.h"

constexpr int SK_WEBHOOK_ENDPOINTS_MAX = 16;
constexpr int SK_WEBHOOK_URL_MAX = 255;
constexpr int SK_WEBHOOK_KEY_SIZE = 32;

/*
 * Whether a delivery may connect to `address`. It must be IPv4 or IPv6, and neither link-local nor
 * an IPv6 form of a link-local IPv4 address. Cloud hosts serve their credentials on such addresses.
 */
[[nodiscard]] bool sk_webhook_is_address_allowed(const struct sockaddr *address);

/*
 * The delay after an event's `failure_count`th failure: one second, doubling up to an hour, less up
 * to a fifth that `random` selects. The endpoint's `retry_after_s` extends it, up to an hour.
 */
int64_t sk_webhook_get_retry_delay_ms(int64_t failure_count, int64_t retry_after_s,
                                      uint32_t random);

#endif
