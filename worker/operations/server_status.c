#include "worker/operations/server_status.h"

#include "generated/sql.h"
#include "worker/redis/sale_cache.h"

/* Whether `encoded` is the encoding of `record` as built on this Redis instance. */
static bool
is_encoding_of(sk_text_t encoded, const sk_sale_t *record, uint64_t instance)
{
    sk_sale_t expected = *record;
    sk_buf_t expected_encoding = {};

    expected.instance = instance;
    sk_sale_encode(&expected, &expected_encoding);
    bool is_equal = sk_text_equals(sk_buf_get_text(&expected_encoding), encoded);
    sk_buf_free(&expected_encoding);
    return is_equal;
}

bool
sk_fetch_redis_snapshot(sk_connections_t *connections, const sk_sale_t *record,
                        sk_redis_snapshot_t *snapshot)
{
    uint32_t sale = record->number;
    sk_pipeline_t pipeline = {};

    sk_pipeline_reset_for_sale(&pipeline, sale);
    sk_pipeline_begin_transaction(&pipeline);
    size_t state_index = sk_cache_state_append_query(&pipeline, sale, record->epoch);
    size_t record_index = sk_pipeline_add_key_command(&pipeline, "GET", sk_format_record_key(sale));
    size_t journal_index = sk_pipeline_add_key_command(
        &pipeline, "HLEN", sk_format_epoch_key(SK_KEY_JOURNAL, sale, record->epoch));
    size_t holds_index = sk_pipeline_add_key_command(
        &pipeline, "HLEN", sk_format_epoch_key(SK_KEY_HOLDS, sale, record->epoch));
    sk_pipeline_end_transaction(&pipeline);

    bool succeeded = sk_execute_pipeline(connections, &pipeline);
    sk_cache_state_t state = {.error = "Redis does not reply"};
    if (sk_pipeline_is_committed(&pipeline)) {
        sk_cache_state_read(&pipeline, state_index, record->epoch, &state);
    }
    *snapshot = (sk_redis_snapshot_t){.unusable_reason = state.error};
    if (state.error == nullptr) {
        sk_text_t encoded = sk_reply_get_text(sk_pipeline_get_reply(&pipeline, record_index));
        snapshot->record_matches = is_encoding_of(encoded, record, pipeline.instance);
        snapshot->counters = state.counters;
        snapshot->applied_change = state.applied;
        snapshot->journal_batch_count = sk_pipeline_get_reply(&pipeline, journal_index)->integer;
        snapshot->hold_count = sk_pipeline_get_reply(&pipeline, holds_index)->integer;
    }
    sk_pipeline_free(&pipeline);
    return succeeded;
}

bool
sk_fetch_worker_summary(sk_db_t *db, sk_worker_summary_t *summary)
{
    PGresult *row = sk_db_query(db, sk_sql_workers_select_summary, SK_NO_VALUES);

    if (row == nullptr) {
        return false;
    }
    summary->worker_count = sk_db_get_number(row, 0, "worker_count");
    summary->backlog_age_ms = sk_db_get_number(row, 0, "backlog_age_ms");
    PQclear(row);
    return true;
}
