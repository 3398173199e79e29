/* Reads shop events from the change log, as JSON. */
#ifndef SK_WORKER_EVENTS_READER_H
#define SK_WORKER_EVENTS_READER_H

#include "worker/runtime/db.h"

/* The last event that was read. To start after a given seq, leave `change` at zero. */
typedef struct {
    uint32_t sale; /* zero for the payments that belong to no sale */
    int64_t change;
    int64_t seq;
} sk_event_cursor_t;

/* `json` is one line, valid only during the call. To stop reading, return sk_fail(...). */
typedef bool sk_event_f(void *context, const char *type, sk_text_t json);

/* Reads up to `limit` events, in order and in bounded memory, and moves the cursor past them. */
[[nodiscard]] bool sk_events_read(sk_db_t *db, sk_event_cursor_t *cursor, size_t limit,
                                  sk_event_f *on_event, void *context);

#endif
