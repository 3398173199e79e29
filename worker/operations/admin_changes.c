#include "worker/operations/admin_changes.h"

#include <inttypes.h>

#include "generated/sql.h"

bool
sk_record_admin_change(sk_operation_t *operation, const sk_admin_change_t *change, int64_t *id)
{
    sk_db_t *db = &operation->connections->db;

    sk_db_begin(db, SK_DB_WRITE);
    bool is_inserted = sk_db_query_number(
        db, sk_sql_admin_insert_change,
        SK_VALUES(sk_bind_string(change->key_name), sk_bind_string(change->method),
                  sk_bind_string(change->path), sk_bind_string(change->body)),
        id);
    return (sk_db_commit(db) && is_inserted) || sk_operation_fail_unavailable(operation);
}

void
sk_finish_admin_change(sk_operation_t *operation, int64_t id, unsigned status)
{
    if (!sk_db_write(&operation->connections->db, sk_sql_admin_finish_change,
                     SK_VALUES(sk_bind_bigint(id), sk_bind_int(status)), nullptr)) {
        sk_warn("cannot record status %u of admin change %" PRId64 ": %s", status, id,
                sk_get_error());
    }
}

bool
sk_export_admin_changes(sk_operation_t *operation, int64_t before_id, int64_t limit,
                        sk_export_row_f *on_row, void *context)
{
    static const char *const names[] = {"id", "made_at", "key", "method", "path", "body", "status"};
    static const sk_export_columns_t columns = {names, SK_COUNT(names)};

    return sk_export_rows(
        operation, sk_sql_admin_select_changes,
        SK_VALUES(sk_bind_null_if(before_id == 0, sk_bind_bigint(before_id)), sk_bind_limit(limit)),
        &columns, on_row, context);
}
