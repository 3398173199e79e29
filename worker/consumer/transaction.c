/* One transaction, from locking the sales to relaying their changes. */
#include "worker/consumer/transaction.h"

#include "generated/sql.h"
#include "worker/consumer/working_set.h"
#include "worker/redis/relay.h"
#include "worker/consumer/working_set_load.h"
#include "worker/consumer/working_set_orders.h"
#include "worker/consumer/working_set_store.h"

/*
 * Retries acquire more locks, check for duplicate buyers, or find a concurrently inserted payment.
 */
constexpr int ATTEMPTS_MAX = 6;

#define UNIQUE_VIOLATION "23505"

/*
 * Lowers `count` to the parts that fit one transaction. An `expire` weighs as much as its orders.
 */
static bool
limit_parts(sk_db_t *db, const sk_part_t *parts, size_t *count, size_t *weight)
{
    sk_rows_t ids = {};
    size_t accepted_count = 0;
    int row = 0;

    for (size_t i = 0; i < *count; i++) {
        if (parts[i].kind == SK_PART_EXPIRE) {
            sk_rows_add(&ids, SK_VALUES(sk_bind_bigint(parts[i].expire.expiry)));
        }
    }
    PGresult *sizes = sk_db_query_rows(db, sk_sql_expiries_select_sizes, &ids);
    bool ok = sizes != nullptr || ids.count == 0;
    for (*weight = 0; ok && accepted_count < *count && *weight < SK_TRANSACTION_WEIGHT_MAX;
         accepted_count++) {
        *weight += sk_part_get_weight(&parts[accepted_count]);
        if (parts[accepted_count].kind == SK_PART_EXPIRE) {
            *weight += (size_t) sk_db_get_number(sizes, row++, "byte_count") / sizeof(sk_id_t);
        }
    }
    *count = accepted_count;
    PQclear(sizes);
    sk_rows_free(&ids);
    return ok;
}

static void
list_locks(const sk_part_t *parts, size_t count, sk_rows_t *locks)
{
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || sk_part_get_sale(&parts[i]) != sk_part_get_sale(&parts[i - 1])) {
            sk_rows_add(locks, SK_VALUES(sk_bind_int(sk_part_get_sale(&parts[i]))));
        }
    }
}

static bool
execute_transaction(sk_working_set_t *working_set, sk_db_t *db, sk_rows_t *locks)
{
    size_t lock_count = locks->count;

    if (sk_db_begin(db, SK_DB_WRITE) && sk_working_set_load(working_set, db, locks)) {
        if (locks->count > lock_count) {
            sk_db_abort(db, "a payment belongs to a sale that cannot be locked");
        } else {
            sk_working_set_apply(working_set);
        }
    }
    if (working_set->error != nullptr || working_set->out_of_memory) {
        sk_db_abort(db, working_set->error != nullptr ? working_set->error : "out of memory");
    }
    if (!db->failed) {
        sk_working_set_store(working_set, db);
    }
    return sk_db_commit(db);
}

static void
log_anomalies(const sk_working_set_sale_t *sale)
{
    if (sale->dropped_count > 0) {
        sk_log("sale %u: dropped %u orders of a closed epoch, none of which received a 202",
               sale->number, sale->dropped_count);
    }
    if (sale->rejected_count > 0) {
        sk_warn(
            "sale %u: rejected %u orders that Redis should not have allowed; run `seckill audit`",
            sale->number, sale->rejected_count);
    }
}

/* After a failure here, the reconciler and the expiry sweep recover from the tables. */
static void
run_post_commit(sk_thread_t *thread, const sk_working_set_t *working_set)
{
    SK_LIST(sk_span_t) spans = {};

    for (size_t i = 0; i < working_set->sales.count; i++) {
        const sk_working_set_sale_t *sale = &working_set->sales.at[i];
        sk_span_t span = {sale->number, sale->epoch, sale->last_change + 1, sale->last_change + 1,
                          sk_buf_get_text(&sale->log)};
        if (sale->number != 0 && sale->log.len > 0) {
            sk_list_add(&spans, &span);
        }
        if (sale->expiry != 0) {
            sk_delays_push(thread->shared, (sk_delay_t){sale->pay_within_ms + sale->grace_ms,
                                                        sale->number, sale->expiry});
        }
        log_anomalies(sale);
    }
    if (!sk_relay(&thread->connections, spans.at, spans.count)) {
        sk_warn("cannot relay yet: %s", sk_get_error());
    }
    sk_list_free(&spans);
}

/* SQLSTATE classes 22 and 23: bad data and broken constraints. */
static bool
is_data_error(const sk_db_t *db)
{
    return strncmp(db->sqlstate, "22", 2) == 0 || strncmp(db->sqlstate, "23", 2) == 0;
}

sk_apply_e
sk_transaction_apply(sk_thread_t *thread, const sk_part_t *parts, size_t *count, size_t *sale_count)
{
    sk_db_t *db = &thread->connections.db;
    sk_apply_e outcome = SK_APPLY_RETRY;
    sk_rows_t locks = {};
    bool check_duplicates = false;
    bool should_retry = true;
    size_t weight = 0;

    if (!limit_parts(db, parts, count, &weight)) {
        return SK_APPLY_RETRY;
    }
    list_locks(parts, *count, &locks);
    for (int attempt = 0; should_retry && attempt < ATTEMPTS_MAX; attempt++) {
        sk_working_set_t working_set = {parts, parts + *count,
                                        .check_duplicates = check_duplicates};
        size_t lock_count = locks.count;

        if (execute_transaction(&working_set, db, &locks)) {
            run_post_commit(thread, &working_set);
            thread->shared->applied_count += (long long) weight;
            *sale_count = working_set.sales.count;
            outcome = SK_APPLY_COMMITTED;
            should_retry = false;
        } else {
            check_duplicates |= strcmp(db->sqlstate, UNIQUE_VIOLATION) == 0;
            should_retry = locks.count > lock_count || is_data_error(db);
            outcome =
                should_retry || working_set.error != nullptr ? SK_APPLY_INVALID : SK_APPLY_RETRY;
        }
        sk_working_set_free(&working_set);
    }
    sk_rows_free(&locks);
    return outcome;
}

/* Loads and stores a working set that has one sale and no parts. `edit` may be null. */
static bool
edit_sale(sk_working_set_t *working_set, sk_db_t *db, uint32_t sale, sk_sale_edit_f *edit,
          void *context)
{
    sk_rows_t locks = {};

    sk_rows_add(&locks, SK_VALUES(sk_bind_int(sale)));
    if (sk_working_set_load(working_set, db, &locks) && working_set->sales.count == 1) {
        if (edit != nullptr) {
            edit(context, working_set, &working_set->sales.at[0], db);
        }
        sk_working_set_store(working_set, db);
    }
    sk_rows_free(&locks);
    return !db->failed;
}

bool
sk_transaction_edit_sale(sk_thread_t *thread, uint32_t sale, sk_sale_edit_f *edit, void *context)
{
    sk_db_t *db = &thread->connections.db;
    sk_working_set_t working_set = {};

    if (sk_db_begin(db, SK_DB_WRITE)) {
        edit_sale(&working_set, db, sale, edit, context);
    }
    bool is_committed = sk_db_commit(db);
    if (is_committed) {
        run_post_commit(thread, &working_set);
    }
    sk_working_set_free(&working_set);
    return is_committed;
}

bool
sk_transaction_allocate(sk_db_t *db, uint32_t sale)
{
    sk_working_set_t working_set = {};
    bool ok = edit_sale(&working_set, db, sale, nullptr, nullptr);

    sk_working_set_free(&working_set);
    return ok;
}
