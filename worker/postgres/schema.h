/*
 * Checks that this release may use the database: its schema version, and the format version of the
 * data in Redis, the queues and the change log.
 */
#ifndef SK_WORKER_POSTGRES_SCHEMA_H
#define SK_WORKER_POSTGRES_SCHEMA_H

#include "worker/runtime/db.h"

/* Reads the database's schema version, which is zero before the first migration. */
[[nodiscard]] bool sk_schema_get_version(sk_db_t *db, int *version);

/* The version of this release's last migration. */
int sk_schema_get_latest_version(void);

/* Fails, naming the remedy, unless `version` is this release's. */
[[nodiscard]] bool sk_schema_check_version(int version);

/* Reads the database's schema version and checks it. */
[[nodiscard]] bool sk_schema_check(sk_db_t *db);

/*
 * Makes this release's format the active one; call it before writing any data in that format. Fails
 * while a worker of an older format is alive. Once it has succeeded, the database rejects such
 * workers' heartbeats and rebuilds. Joins the current transaction, if there is one.
 */
[[nodiscard]] bool sk_format_activate(sk_db_t *db);

#endif
