/* Heartbeats, queue assignment, and the removal of frozen or outdated workers. */
#include "worker/jobs/membership.h"

#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "generated/sql.h"
#include "worker/postgres/schema.h"
#include "worker/runtime/deployment.h"

sk_membership_t
sk_membership_create(sk_thread_t *thread)
{
    sk_membership_t membership = {.thread = thread};
    char host[64] = "";

    gethostname(host, sizeof(host) - 1);
    snprintf(membership.id, sizeof(membership.id), "%s:%d:%06x", host, (int) getpid(),
             (unsigned) sk_clock_get_ns(CLOCK_REALTIME) & 0xffffff);
    return membership;
}

bool
sk_membership_check_schema(const sk_membership_t *membership)
{
    int version = 0;

    if (!sk_schema_get_version(&membership->thread->connections.db, &version) ||
        version <= sk_schema_get_latest_version()) {
        return true;
    }
    membership->thread->shared->newer_schema_version = version;
    kill(getpid(), SIGTERM);
    return false;
}

/* Every worker ranks the same ids, so the assignments do not overlap. */
static void
assign_queues(sk_shared_t *shared, int64_t rank, int64_t worker_count)
{
    unsigned queues = 0;

    for (uint32_t queue = 0; queue < SK_QUEUE_COUNT; queue++) {
        queues |= (unsigned) (queue % worker_count == rank) << queue;
    }
    shared->assigned_queues = queues;
    shared->is_only_worker = worker_count == 1;
}

static bool
terminate_frozen_transactions(sk_db_t *db)
{
    int64_t terminated_count = 0;
    bool ok =
        sk_db_query_number(db, sk_sql_workers_terminate_frozen, SK_NO_VALUES, &terminated_count);

    if (terminated_count > 0) {
        sk_log("terminated the transaction of a frozen worker, to release its locks");
    }
    return ok;
}

bool
sk_membership_send_heartbeat(const sk_membership_t *membership, sk_report_t *report)
{
    sk_connections_t *connections = &membership->thread->connections;
    sk_db_t *db = &connections->db;

    if (!sk_deployment_load(connections) || !sk_deployment_check_broker(connections)) {
        return false;
    }
    sk_db_begin(db, SK_DB_WRITE);
    PGresult *others = sk_db_query(db, sk_sql_workers_heartbeat,
                                   SK_VALUES(sk_bind_string(membership->id),
                                             sk_bind_bigint(report->backlog_messages),
                                             sk_bind_bigint(report->backlog_age_ms)));
    bool ok = sk_db_commit(db);
    if (ok) {
        assign_queues(membership->thread->shared, sk_db_get_number(others, 0, "rank"),
                      sk_db_get_number(others, 0, "other_count") + 1);
        report->backlog_messages += sk_db_get_number(others, 0, "backlog_messages");
        report->backlog_age_ms =
            MAX(report->backlog_age_ms, sk_db_get_number(others, 0, "backlog_age_ms"));
    }
    PQclear(others);
    return ok && terminate_frozen_transactions(db);
}

void
sk_membership_leave(const sk_membership_t *membership)
{
    sk_db_t *db = &membership->thread->connections.db;

    db->on_wait = nullptr;
    if (db->connection != nullptr) {
        sk_db_execute(db, sk_sql_workers_delete, SK_VALUES(sk_bind_string(membership->id)));
    }
}
