/* Parses times that may name a zone of the system's time zone database. Thread-safe. */
#ifndef SK_WORKER_OPERATIONS_ZONED_TIME_H
#define SK_WORKER_OPERATIONS_ZONED_TIME_H

#include "core/base/buffer.h"

/*
 * Like sk_time_parse, but also accepts a space and a zone's name in place of the UTC offset. A
 * local time that the zone skips or repeats is an error.
 */
[[nodiscard]] const char *sk_parse_zoned_time(sk_text_t text, int64_t *time_ms);

#endif
