/* Sends an operator's action through its sale's queue, and waits for a worker to apply it. */
#ifndef SK_WORKER_OPERATIONS_QUEUED_ACTION_H
#define SK_WORKER_OPERATIONS_QUEUED_ACTION_H

#include "core/protocol/message.h"
#include "worker/operations/operation.h"

/* Sets `is_applied` from the tables. Reports a failed query through sk_fail. */
typedef bool sk_applied_check_f(sk_db_t *db, void *context, bool *is_applied);

/* `noun` names the action in errors. Fails with SK_ERROR_PENDING if the wait times out. */
[[nodiscard]] bool sk_apply_through_queue(sk_operation_t *operation, const sk_part_t *part,
                                          const char *noun, sk_applied_check_f *check_applied,
                                          void *context);

#endif
