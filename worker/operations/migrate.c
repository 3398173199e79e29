#include "worker/operations/migrate.h"

#include "generated/sql.h"
#include "worker/amqp/broker.h"
#include "worker/postgres/schema.h"
#include "worker/recovery/data_loss.h"
#include "worker/redis/catalog.h"
#include "worker/runtime/deployment.h"

constexpr int MIGRATION_TIMEOUT_MS = 3'600'000;
constexpr int DEADLOCK_RETRIES_MAX = 20;

#define DEADLOCK_SQLSTATE "40P01"

/* SQLSTATE class 42 includes a missing privilege and a table that already exists. */
#define ACCESS_ERROR_CLASS "42"

static bool
apply_migrations(sk_db_t *db, int *applied_count)
{
    int version = 0;
    int count = 0;

    sk_db_begin(db, SK_DB_WRITE);
    sk_db_execute_script(db, sk_sql_migrations_lock);
    if (!sk_schema_get_version(db, &version)) {
        sk_db_rollback(db);
        return false;
    }
    if (version > 0 && version < sk_schema_get_latest_version()) {
        sk_db_execute_script(db, sk_sql_migrations_lock_tables);
    }
    for (size_t i = 0; i < sk_migration_count; i++) {
        const sk_migration_t *migration = &sk_migrations[i];
        if (migration->version > version) {
            sk_db_execute_script(db, migration->text);
            sk_db_execute(
                db, sk_sql_migrations_insert,
                SK_VALUES(sk_bind_int(migration->version), sk_bind_string(migration->name)));
            count++;
        }
    }
    if (!sk_db_commit(db)) {
        return false;
    }
    *applied_count = count;
    return true;
}

static bool
check_deployment(sk_operation_t *operation)
{
    sk_connections_t *connections = operation->connections;

    return sk_deployment_check(connections) ||
           sk_operation_fail(operation,
                             connections->is_foreign ? SK_ERROR_CONFLICT : SK_ERROR_UNAVAILABLE,
                             "%s", sk_get_error());
}

static bool
set_up_servers(sk_operation_t *operation)
{
    sk_connections_t *connections = operation->connections;

    return ((connections->amqp == nullptr ||
             (sk_deployment_check_broker(connections) && sk_broker_declare(connections->amqp))) &&
            (connections->redis == nullptr || sk_catalog_complete(connections))) ||
           sk_operation_fail_unavailable(operation);
}

bool
sk_migrate(sk_operation_t *operation, int *applied_count)
{
    sk_connections_t *connections = operation->connections;
    sk_db_t *db = &connections->db;
    int64_t saved_timeout_ms = db->timeout_ms;

    *applied_count = 0;
    db->timeout_ms = MIGRATION_TIMEOUT_MS;
    bool is_migrated = apply_migrations(db, applied_count);
    for (int i = 0;
         i < DEADLOCK_RETRIES_MAX && !is_migrated && strcmp(db->sqlstate, DEADLOCK_SQLSTATE) == 0;
         i++) {
        is_migrated = apply_migrations(db, applied_count);
    }
    db->timeout_ms = saved_timeout_ms;
    if (!is_migrated && strncmp(db->sqlstate, ACCESS_ERROR_CLASS, 2) == 0) {
        sk_fail("%s; seckill needs a database or schema of its own, which its role owns",
                sk_get_error());
    }
    return is_migrated ? check_deployment(operation) && set_up_servers(operation)
                       : sk_operation_fail_unavailable(operation);
}

static bool
check_schema_version(sk_operation_t *operation)
{
    int version = 0;

    if (!sk_schema_get_version(&operation->connections->db, &version)) {
        return sk_operation_fail_unavailable(operation);
    }
    return version >= sk_schema_get_latest_version() ||
           sk_operation_fail(operation, SK_ERROR_UNAVAILABLE,
                             "the database is at version %d, and this release needs %d; "
                             "run `seckill migrate`",
                             version, sk_schema_get_latest_version());
}

bool
sk_require_current_schema(sk_operation_t *operation)
{
    sk_connections_t *connections = operation->connections;

    return check_schema_version(operation) && check_deployment(operation) &&
           (!connections->is_redis_checked || sk_data_loss_detect_once(connections) ||
            sk_operation_fail_unavailable(operation));
}

bool
sk_adopt_servers(sk_operation_t *operation)
{
    return check_schema_version(operation) &&
           (sk_deployment_adopt(operation->connections) ||
            sk_operation_fail_unavailable(operation)) &&
           set_up_servers(operation);
}
