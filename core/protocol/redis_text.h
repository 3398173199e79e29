/* Computes Redis hash slots, and parses MOVED errors and INFO replies. */
#ifndef SK_CORE_PROTOCOL_REDIS_TEXT_H
#define SK_CORE_PROTOCOL_REDIS_TEXT_H

#include "core/base/text.h"
#include "core/base/url.h"

constexpr int SK_SLOT_COUNT = 16384;

uint16_t sk_redis_compute_slot(sk_text_t key);

/* Reads the error "MOVED SLOT HOST:PORT". A missing host is that of `sender`. */
[[nodiscard]] bool sk_redis_parse_moved(sk_text_t error, const sk_host_t *sender, uint16_t *slot,
                                        sk_host_t *owner);

/* The value of one line of the reply to INFO; absent text if there is none. */
sk_text_t sk_redis_find_info_field(sk_text_t info, const char *name);

/*
 * Validates an INFO reply. If the server can store sales, returns null and sets `instance`, which
 * is never zero. Otherwise returns an error message, which may be stored in `error`.
 */
[[nodiscard]] const char *sk_redis_validate_info(sk_text_t info, uint64_t *instance,
                                                 char error[SK_PARSE_ERROR_SIZE]);

#endif
