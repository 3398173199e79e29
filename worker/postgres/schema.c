/* The schema version and the active format version. */
#include "worker/postgres/schema.h"

#include "generated/sql.h"
#include "worker/runtime/log.h"

bool
sk_schema_get_version(sk_db_t *db, int *version)
{
    int64_t has_table = 0;
    int64_t number = 0;
    bool ok = sk_db_query_number(db, sk_sql_migrations_table_exists, SK_NO_VALUES, &has_table) &&
              (!has_table ||
               sk_db_query_number(db, sk_sql_migrations_select_latest, SK_NO_VALUES, &number));

    *version = (int) number;
    return ok;
}

int
sk_schema_get_latest_version(void)
{
    return sk_migrations[sk_migration_count - 1].version;
}

bool
sk_schema_check_version(int version)
{
    int latest = sk_schema_get_latest_version();

    return version == latest ||
           sk_fail("the database is at version %d, and this release needs %d; %s", version, latest,
                   version < latest ? "run `seckill migrate`" : "upgrade seckill on this host");
}

bool
sk_schema_check(sk_db_t *db)
{
    int version = 0;

    return sk_schema_get_version(db, &version) && sk_schema_check_version(version);
}

bool
sk_format_activate(sk_db_t *db)
{
    bool has_older_worker = false;

    if (!sk_db_write(db, sk_sql_workers_activate_format, SK_NO_VALUES, &has_older_worker)) {
        return false;
    }
    return !has_older_worker ||
           sk_db_abort(db, "a worker of an older release is running, and cannot read this "
                           "release's data format; upgrade or stop every such worker");
}
