/* The record of the changes made through the admin API. */
#ifndef SK_WORKER_OPERATIONS_ADMIN_CHANGES_H
#define SK_WORKER_OPERATIONS_ADMIN_CHANGES_H

#include "worker/operations/export.h"

typedef struct {
    const char *key_name;
    const char *method;
    const char *path;
    const char *body; /* UTF-8; may be null */
} sk_admin_change_t;

/* Commits a record of `change` before it is made, and sets `id`. */
[[nodiscard]] bool sk_record_admin_change(sk_operation_t *operation,
                                          const sk_admin_change_t *change, int64_t *id);

/* Adds the HTTP status to the record. A failure is logged, and leaves the status null. */
void sk_finish_admin_change(sk_operation_t *operation, int64_t id, unsigned status);

/* Streams up to `limit` records, newest first, from below `before_id` unless that is zero. */
[[nodiscard]] bool sk_export_admin_changes(sk_operation_t *operation, int64_t before_id,
                                           int64_t limit, sk_export_row_f *on_row, void *context);

#endif
