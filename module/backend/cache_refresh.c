/*
 * The cache refresh reads the catalog, then every sale's record and counters: two round trips, and
 * a third for sales whose record has changed. The entries borrow the replies of the pipelines.
 */
#include "module/backend/cache_refresh.h"

#include <stdlib.h>

#include "clients/net/clock.h"
#include "core/base/text.h"
#include "core/rate_limit/token_bucket.h"
#include "module/backend/heartbeat.h"
#include "module/backend/redis/operation.h"
#include "module/shared/cache_snapshot.h"

typedef struct {
    sk_cache_entry_t entry;
    bool is_in_catalog;
} candidate_t;

/* Elements of the MGET reply. */
enum {
    RECORD,
    COUNTERS,
    APPLIED
};

typedef struct {
    sk_pipeline_t pipeline;
    size_t values_reply_index;
    size_t gate_reply_index;
    bool has_gate;
    bool has_unsupported_record;
    uint32_t epoch;
    uint64_t instance; /* from the record that named the keys; zero without a record */
    sk_buf_t record;   /* a copy of a changed record, which outlives its reply */
} sale_query_t;

typedef struct {
    sk_redis_t *redis;
    sk_cache_header_t header;
    sk_pipeline_t catalog;
    size_t count;
    candidate_t candidates[2 * SK_SALES_MAX]; /* previous entries, then the catalog's */
    sale_query_t queries[SK_SALES_MAX];
    sk_pipeline_t *pipelines[SK_SALES_MAX];
    sk_sale_t sale;
} refresh_state_t;

/* Executes the first `count` of `state->pipelines`. Returns whether all succeeded. */
static bool
execute_pipelines(refresh_state_t *state, size_t count)
{
    return count == 0 || sk_redis_execute(state->redis, state->pipelines, count,
                                          sk_get_monotonic_ms() + SK_REDIS_TIMEOUT_MS);
}

/* Moves the offset only as far as this sample proves it wrong, so that it does not jitter. */
static void
adjust_clock_offset(sk_cache_header_t *header, const redisReply *time, int64_t sent_ns,
                    int64_t received_ns)
{
    uint64_t seconds;
    uint64_t micros;

    if (sk_text_parse_number(sk_reply_get_text(sk_reply_get_element(time, 0)), UINT32_MAX,
                             &seconds) &&
        sk_text_parse_number(sk_reply_get_text(sk_reply_get_element(time, 1)), 999999, &micros)) {
        int64_t redis_ns = (int64_t) (seconds * SK_SECOND_NS + micros * 1000);
        if (header->clock_offset_ns < redis_ns - received_ns) {
            header->clock_offset_ns = redis_ns - received_ns;
        } else if (header->clock_offset_ns > redis_ns - sent_ns) {
            header->clock_offset_ns = redis_ns - sent_ns;
        }
    }
}

static void
parse_catalog(refresh_state_t *state, const redisReply *fields)
{
    size_t remaining_capacity = SK_SALES_MAX;
    bool has_overflowed = false;

    for (size_t i = 0; sk_reply_get_element(fields, i + 1) != nullptr; i += 2) {
        sk_text_t field = sk_reply_get_text(sk_reply_get_element(fields, i));
        sk_text_t name = sk_reply_get_text(sk_reply_get_element(fields, i + 1));
        uint64_t number;

        if (sk_text_equals_string(field, SK_CATALOG_MARK)) {
            state->header.is_complete =
                sk_text_parse_number(name, INT64_MAX, &number) && number == state->catalog.instance;
        } else if (remaining_capacity == 0) {
            has_overflowed = true;
        } else if (sk_text_parse_number(field, SK_SALE_NUMBER_MAX, &number) &&
                   sk_sale_name_is_valid(name)) {
            state->candidates[state->count++] = (candidate_t){
                .entry = {.name = name, .number = (uint32_t) number}, .is_in_catalog = true};
            remaining_capacity--;
        }
    }
    state->header.is_complete &= !has_overflowed;
}

static uint64_t
parse_deployment_id(const redisReply *reply)
{
    char id[SK_DEPLOYMENT_ID_LEN + 1];

    return sk_text_copy_plain(id, sizeof(id), sk_reply_get_text(reply)) ? strtoull(id, nullptr, 16)
                                                                        : 0;
}

static void
read_catalog(refresh_state_t *state)
{
    sk_cache_header_t *header = &state->header;
    sk_pipeline_t *pipeline = &state->catalog;

    sk_pipeline_reset(pipeline, sk_text_from_string(SK_KEY_CATALOG));
    size_t time_index = sk_pipeline_add_command(pipeline, "TIME");
    size_t report_index = sk_pipeline_add_command(pipeline, "GET");
    sk_pipeline_append_string(pipeline, SK_KEY_REPORT);
    size_t deployment_index = sk_pipeline_add_command(pipeline, "GET");
    sk_pipeline_append_string(pipeline, SK_KEY_DEPLOYMENT);
    size_t catalog_index = sk_pipeline_add_command(pipeline, "HGETALL");
    sk_pipeline_append_string(pipeline, SK_KEY_CATALOG);
    state->pipelines[0] = pipeline;

    int64_t sent_ns = sk_clock_get_ns(CLOCK_MONOTONIC);
    header->started_at_ms = sent_ns / 1000000;
    header->is_complete = false;
    header->is_redis_up = execute_pipelines(state, 1);
    if (header->is_redis_up) {
        sk_report_t report;
        adjust_clock_offset(header, sk_pipeline_get_reply(pipeline, time_index), sent_ns,
                            sk_clock_get_ns(CLOCK_MONOTONIC));
        if (sk_report_decode(sk_reply_get_text(sk_pipeline_get_reply(pipeline, report_index)),
                             &report)) {
            header->report = report;
            header->has_report = true;
        }
        header->deployment_id =
            parse_deployment_id(sk_pipeline_get_reply(pipeline, deployment_index));
        parse_catalog(state, sk_pipeline_get_reply(pipeline, catalog_index));
    }
}

/* Orders by name, and puts the catalog's candidate before the previous snapshot's. */
static int
compare_candidates(const void *left, const void *right)
{
    const candidate_t *a = left;
    const candidate_t *b = right;
    int order = sk_cache_compare_names(a->entry.name, b->entry.name);
    return order != 0 ? order : b->is_in_catalog - a->is_in_catalog;
}

/* The previous snapshot replaces a lost catalog, and supplies each sale's last values. */
static void
merge_candidates(refresh_state_t *state)
{
    size_t kept_count = 0;

    qsort(state->candidates, state->count, sizeof(candidate_t), compare_candidates);
    for (size_t i = 0; i < state->count; i++) {
        const candidate_t *candidate = &state->candidates[i];
        sk_cache_entry_t *previous =
            kept_count == 0 ? nullptr : &state->candidates[kept_count - 1].entry;

        if (previous != nullptr && sk_text_equals(previous->name, candidate->entry.name)) {
            if (previous->number == candidate->entry.number) {
                *previous = candidate->entry;
            }
        } else if ((candidate->is_in_catalog || !state->header.is_complete) &&
                   kept_count < SK_SALES_MAX) {
            state->candidates[kept_count++] = *candidate;
        }
    }
    state->count = kept_count;
}

/* Queries the record and, if `record` can be decoded, the keys of the epoch that it names. */
static void
build_sale_query(refresh_state_t *state, const sk_cache_entry_t *entry, sk_text_t record,
                 sale_query_t *query)
{
    sk_sale_t *sale = &state->sale;
    sk_pipeline_t *pipeline = &query->pipeline;
    bool is_known = sk_sale_decode(record, sale) && sk_text_equals_string(entry->name, sale->name);
    sk_name_t key = sk_format_record_key(entry->number);

    query->epoch = is_known ? sale->epoch : 0;
    query->instance = is_known ? sale->instance : 0;
    sk_pipeline_reset(pipeline, sk_name_get_text(&key));
    query->has_gate = is_known && sk_sale_is_gated(sale);
    query->values_reply_index = sk_pipeline_add_key_command(pipeline, "MGET", key);
    if (!is_known) {
        return;
    }
    sk_name_t counters = sk_format_epoch_key(SK_KEY_COUNTERS, entry->number, sale->epoch);
    sk_name_t applied = sk_format_epoch_key(SK_KEY_APPLIED, entry->number, sale->epoch);
    sk_pipeline_append_argument(pipeline, sk_name_get_text(&counters));
    sk_pipeline_append_argument(pipeline, sk_name_get_text(&applied));
    if (query->has_gate) {
        int64_t now_ms = state->header.started_at_ms + state->header.clock_offset_ns / 1000000;
        query->gate_reply_index =
            sk_pipeline_add_key_command(pipeline, "ZCOUNT", sk_format_gate_key(entry->number));
        sk_pipeline_append_number(pipeline, now_ms + 1);
        sk_pipeline_append_string(pipeline, "+inf");
    }
}

static sk_text_t
get_query_value(const sale_query_t *query, size_t element_index)
{
    const redisReply *values = sk_pipeline_get_reply(&query->pipeline, query->values_reply_index);

    return sk_reply_get_text(sk_reply_get_element(values, element_index));
}

/* A record is nearly always unchanged since the previous refresh, and one query is enough. */
static void
read_sales(refresh_state_t *state)
{
    size_t changed_count = 0;

    for (size_t i = 0; i < state->count; i++) {
        const sk_cache_entry_t *entry = &state->candidates[i].entry;
        build_sale_query(state, entry, entry->record, &state->queries[i]);
        state->pipelines[i] = &state->queries[i].pipeline;
    }
    execute_pipelines(state, state->count);

    for (size_t i = 0; i < state->count; i++) {
        const sk_cache_entry_t *entry = &state->candidates[i].entry;
        sale_query_t *query = &state->queries[i];
        sk_text_t record = get_query_value(query, RECORD);

        bool has_changed = record.len > 0 && (!sk_text_equals(record, entry->record) ||
                                              query->instance != query->pipeline.instance);
        query->has_unsupported_record = has_changed && !sk_sale_decode(record, &state->sale);
        if (has_changed && !query->has_unsupported_record) {
            sk_buf_add(&query->record, record.data, record.len);
            build_sale_query(state, entry, sk_buf_get_text(&query->record), query);
            query->pipeline.required_instance = query->instance;
            state->pipelines[changed_count++] = &query->pipeline;
        }
    }
    execute_pipelines(state, changed_count);
}

/* A record that changed again between the two queries appears in the next refresh. */
static void
update_entry(sk_cache_entry_t *entry, const sale_query_t *query)
{
    const sk_pipeline_t *pipeline = &query->pipeline;
    uint64_t applied;

    /*
     * A record of another version stays unreadable until nginx or the worker is upgraded. The last
     * values are discarded, or the list of sales would show an outdated state for that long.
     */
    if (query->has_unsupported_record) {
        *entry = (sk_cache_entry_t){.name = entry->name, .number = entry->number};
        return;
    }
    entry->is_available =
        get_query_value(query, RECORD).len > 0 && query->instance == pipeline->instance &&
        sk_counters_are_initialized(get_query_value(query, COUNTERS)) &&
        sk_text_parse_number(get_query_value(query, APPLIED), INT64_MAX, &applied);
    if (entry->is_available) {
        entry->record = query->record.len > 0 ? sk_buf_get_text(&query->record) : entry->record;
        entry->counters = get_query_value(query, COUNTERS);
        entry->applied = (int64_t) applied;
        entry->used_gate_slots =
            query->has_gate
                ? (uint64_t) sk_pipeline_get_reply(pipeline, query->gate_reply_index)->integer
                : 0;
    }
}

/* Reuses the queries' pipelines. A failure, as when Redis is out of memory, only holds expiry. */
static void
renew_heartbeats(refresh_state_t *state, const sk_thread_pool_t *pool)
{
    int64_t now_ms = sk_get_monotonic_ms() + state->header.clock_offset_ns / 1000000;
    size_t count = 0;

    for (size_t i = 0; i < state->count; i++) {
        const sk_cache_entry_t *entry = &state->candidates[i].entry;
        sale_query_t *query = &state->queries[i];
        if (entry->is_available &&
            sk_heartbeat_build(&query->pipeline, pool, entry->number, query->epoch, now_ms)) {
            state->pipelines[count++] = &query->pipeline;
        }
    }
    execute_pipelines(state, count);
}

static void
refresh_snapshot(refresh_state_t *state, const sk_thread_pool_t *pool, sk_job_t *job)
{
    sk_reader_t previous = sk_cache_snapshot_open(sk_buf_get_text(&job->payload), &state->header);
    sk_cache_entry_t entry;
    sk_buf_t out = {};

    for (state->count = 0;
         state->count < SK_SALES_MAX && sk_cache_snapshot_read_entry(&previous, &entry);) {
        state->candidates[state->count++] = (candidate_t){.entry = entry};
    }
    read_catalog(state);
    merge_candidates(state);
    read_sales(state);

    state->header.unsupported_record_count = 0;
    for (size_t i = 0; i < state->count; i++) {
        state->header.unsupported_record_count += state->queries[i].has_unsupported_record;
    }
    bool is_heartbeat_due =
        state->header.is_redis_up &&
        state->header.started_at_ms - state->header.heartbeat_at_ms >= SK_HEARTBEAT_INTERVAL_MS;
    if (is_heartbeat_due) {
        state->header.heartbeat_at_ms = state->header.started_at_ms;
    }
    sk_buf_add(&out, &state->header, sizeof(state->header));
    for (size_t i = 0; i < state->count; i++) {
        update_entry(&state->candidates[i].entry, &state->queries[i]);
        sk_cache_snapshot_append_entry(&out, &state->candidates[i].entry);
        sk_buf_free(&state->queries[i].record);
    }
    if (is_heartbeat_due) {
        renew_heartbeats(state, pool);
    }
    sk_buf_free(&job->payload);
    job->payload = out;
    job->outcome = out.failed || out.len > SK_CACHE_SNAPSHOT_MAX ? SK_UNAVAILABLE : SK_OK;
}

static void
run_refresh_batch(sk_executor_t *executor, sk_job_queue_t *jobs)
{
    refresh_state_t *state = executor->state;

    /* Older jobs have passed their deadline. */
    refresh_snapshot(state, executor->pool, jobs->last);
    sk_executor_set_health(executor,
                           state->header.is_redis_up ? nullptr : sk_redis_get_error(state->redis));
    sk_executor_complete_jobs(executor, jobs);
}

static void *
create_refresh_state(const sk_thread_pool_t *pool)
{
    refresh_state_t *state = calloc(1, sizeof(*state));

    if (state == nullptr) {
        return nullptr;
    }
    state->redis = sk_redis_open(pool->redis, pool->stop_fd);
    if (state->redis == nullptr) {
        free(state);
        return nullptr;
    }
    return state;
}

static void
free_refresh_state(void *data)
{
    refresh_state_t *state = data;

    for (size_t i = 0; i < SK_SALES_MAX; i++) {
        sk_pipeline_free(&state->queries[i].pipeline);
    }
    sk_pipeline_free(&state->catalog);
    sk_redis_close(state->redis);
    free(state);
}

const sk_executor_type_t sk_cache_refresh_executor_type = {
    .activity = "reading sales from Redis",
    .create_state = create_refresh_state,
    .run_batch = run_refresh_batch,
    .free_state = free_refresh_state,
};
