/* This worker's row in `workers`, and the assignment of queues to the live workers. */
#ifndef SK_WORKER_JOBS_MEMBERSHIP_H
#define SK_WORKER_JOBS_MEMBERSHIP_H

#include "core/protocol/report.h"
#include "worker/runtime/thread.h"

typedef struct {
    sk_thread_t *thread;
    char id[96];
} sk_membership_t;

/* Generates this worker's id. The first heartbeat inserts its row. */
sk_membership_t sk_membership_create(sk_thread_t *thread);

/* Stops the worker, and fails, if the schema is newer than this release. Ignores other errors. */
[[nodiscard]] bool sk_membership_check_schema(const sk_membership_t *membership);

/*
 * Stores this worker's backlog from `report`, adds the other workers' backlog to `report`, updates
 * the queue assignment, and terminates the transactions of frozen workers. Fails first if the
 * broker now belongs to another deployment.
 */
[[nodiscard]] bool sk_membership_send_heartbeat(const sk_membership_t *membership,
                                                sk_report_t *report);

/* Deletes this worker's row, if PostgreSQL is connected. Otherwise the row expires. */
void sk_membership_leave(const sk_membership_t *membership);

#endif
