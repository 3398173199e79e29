/* Finds, evaluates and queues orphaned batches. */
#include "worker/recovery/journal_recovery.h"

#include "clients/net/clock.h"
#include "worker/amqp/broker.h"
#include "worker/redis/sale_cache.h"
#include "worker/recovery/rebuild.h"

/* Entries per scan, across all sales. A longer journal is sampled. */
constexpr int ENTRIES_MAX = 16384;
constexpr int ENTRIES_PER_SALE_MIN = 128;

constexpr int RESEND_MS = 10000;
constexpr int REBUILD_DELAY_MAX_MS = 30000;
constexpr int GROUP_SIZE = 32;
constexpr int SENDING_TIME_MAX_MS = 500;

static size_t
get_sample_size(size_t sale_count)
{
    return ENTRIES_PER_SALE_MIN + ENTRIES_MAX / sale_count;
}

/* The scan's pipelines have one command each. */
static const redisReply *
get_sample(const sk_pipeline_t *pipeline)
{
    return sk_pipeline_get_reply(pipeline, 0);
}

static bool
is_sample_full(const sk_pipeline_t *pipeline, size_t sale_count)
{
    return sk_reply_get_element(get_sample(pipeline), get_sample_size(sale_count) - 1) != nullptr;
}

/*
 * Retains the entries that a full sample omitted, since they may still exist. Otherwise the entries
 * of a long journal would rarely be tracked until they are due.
 */
static void
keep_unsampled(sk_journal_t *journal, const sk_journal_t *previous, const sk_open_sale_t *sales,
               size_t count, const sk_pipeline_t *pipelines)
{
    sk_journal_t kept = {};

    for (size_t i = 0; i < previous->entries.count && kept.entries.count < ENTRIES_MAX; i++) {
        const sk_journal_entry_t *old = &previous->entries.at[i];
        uint32_t number = sk_id_get_sale(&old->batch);
        const sk_open_sale_t *sale =
            bsearch(&number, sales, count, sizeof(*sales), sk_compare_sales);

        if (!old->is_sent && sale != nullptr && sale->epoch == old->epoch &&
            is_sample_full(&pipelines[sale - sales], count) &&
            sk_list_find(&journal->entries, old, sk_compare_ids) == nullptr) {
            sk_list_add(&kept.entries, old);
        }
    }
    for (size_t i = 0; i < kept.entries.count; i++) {
        sk_list_add(&journal->entries, &kept.entries.at[i]);
    }
    sk_list_sort(&journal->entries, sk_compare_ids);
    sk_journal_free(&kept);
}

static bool
scan_journals(sk_journal_t *journal, sk_connections_t *connections, const sk_open_sale_t *sales,
              size_t count, sk_pipeline_t *pipelines)
{
    sk_journal_t previous = {.entries = journal->entries};

    for (size_t i = 0; i < count; i++) {
        sk_pipeline_reset_for_sale(&pipelines[i], sales[i].sale);
        sk_pipeline_add_key_command(
            &pipelines[i], "HRANDFIELD",
            sk_format_epoch_key(SK_KEY_JOURNAL, sales[i].sale, sales[i].epoch));
        sk_pipeline_append_number(&pipelines[i], (int64_t) get_sample_size(count));
    }
    bool ok = sk_execute_pipelines(connections, pipelines, count);
    int64_t due_at_ms = sk_get_monotonic_ms() + SK_DEADLINE_MS;

    *journal = (sk_journal_t){.unbound = journal->unbound};
    for (size_t i = 0; i < count; i++) {
        const redisReply *fields = get_sample(&pipelines[i]);
        for (size_t index = 0; sk_reply_get_element(fields, index) != nullptr; index++) {
            sk_journal_entry_t entry = {.epoch = sales[i].epoch, .due_at_ms = due_at_ms};
            if (sk_id_decode(sk_reply_get_text(sk_reply_get_element(fields, index)),
                             &entry.batch) &&
                sk_id_get_sale(&entry.batch) == sales[i].sale) {
                const sk_journal_entry_t *known =
                    sk_list_find(&previous.entries, &entry, sk_compare_ids);
                sk_list_add(&journal->entries, known != nullptr ? known : &entry);
            }
        }
    }
    sk_list_sort(&journal->entries, sk_compare_ids);
    if (count > 0) {
        keep_unsampled(journal, &previous, sales, count, pipelines);
    }
    sk_journal_free(&previous);
    return ok;
}

static size_t
append_entry_query(sk_pipeline_t *pipeline, const sk_journal_entry_t *orphan)
{
    size_t reply_index = sk_pipeline_add_key_command(
        pipeline, "HGET",
        sk_format_epoch_key(SK_KEY_JOURNAL, sk_id_get_sale(&orphan->batch), orphan->epoch));
    sk_pipeline_append_argument(pipeline, sk_id_get_bytes(&orphan->batch));
    return reply_index;
}

typedef struct {
    size_t entry;
    size_t snapshot;
    size_t holds;
} reply_indexes_t;

/* While the entry exists, the batch has not been relayed, so its holds still show who won. */
static reply_indexes_t
append_reservation_query(sk_pipeline_t *pipeline, const sk_journal_entry_t *orphan,
                         const sk_batch_t *batch)
{
    uint32_t sale = sk_id_get_sale(&orphan->batch);
    reply_indexes_t indexes;

    sk_pipeline_reset_for_sale(pipeline, sale);
    sk_pipeline_begin_transaction(pipeline);
    indexes.entry = append_entry_query(pipeline, orphan);
    indexes.snapshot = sk_pipeline_add_key_command(
        pipeline, "GET", sk_format_snapshot_key(orphan->epoch, &orphan->batch));
    indexes.holds = sk_pipeline_add_key_command(
        pipeline, "HMGET", sk_format_epoch_key(SK_KEY_HOLDS, sale, orphan->epoch));
    for (uint32_t i = 0; i < batch->count; i++) {
        sk_pipeline_append_string(pipeline, batch->entries[i].order.buyer);
    }
    sk_pipeline_end_transaction(pipeline);
    return indexes;
}

typedef enum {
    ENTRY_EVALUATED,
    ENTRY_SETTLED, /* meanwhile */
    ENTRY_CORRUPT,
    ENTRY_READ_FAILED
} entry_result_e;

static entry_result_e
evaluate_entry(sk_connections_t *connections, sk_pipeline_t *pipeline,
               const sk_journal_entry_t *orphan, sk_batch_t *batch)
{
    sk_text_t holds[SK_BATCH_MAX];
    sk_counters_t after;

    sk_pipeline_reset_for_sale(pipeline, sk_id_get_sale(&orphan->batch));
    size_t entry_index = append_entry_query(pipeline, orphan);
    if (!sk_execute_pipeline(connections, pipeline)) {
        return ENTRY_READ_FAILED;
    }
    sk_text_t entry = sk_reply_get_text(sk_pipeline_get_reply(pipeline, entry_index));
    if (entry.data == nullptr || !sk_batch_decode(entry, batch)) {
        return entry.data == nullptr ? ENTRY_SETTLED : ENTRY_CORRUPT;
    }
    reply_indexes_t indexes = append_reservation_query(pipeline, orphan, batch);
    if (!sk_execute_pipeline(connections, pipeline)) {
        return ENTRY_READ_FAILED;
    }
    if (sk_reply_get_text(sk_pipeline_get_reply(pipeline, indexes.entry)).data == nullptr) {
        return ENTRY_SETTLED;
    }
    for (uint32_t i = 0; i < batch->count; i++) {
        holds[i] = sk_reply_get_text(
            sk_reply_get_element(sk_pipeline_get_reply(pipeline, indexes.holds), i));
    }
    return sk_batch_evaluate(batch,
                             sk_reply_get_text(sk_pipeline_get_reply(pipeline, indexes.snapshot)),
                             holds, &after)
               ? ENTRY_EVALUATED
               : ENTRY_CORRUPT;
}

static bool
request_rebuild(sk_connections_t *connections, uint32_t sale, uint32_t epoch, const char *reason)
{
    sk_log("rebuilding sale %u: %s", sale, reason);
    return sk_rebuild_request(&connections->db, sale, epoch);
}

/* Adds the orphan's epoch to `journal->unbound` if the broker has lost its binding. */
static bool
probe_binding(sk_journal_t *journal, sk_connections_t *connections,
              const sk_journal_entry_t *orphan)
{
    sk_unbound_epoch_t epoch = {{sk_id_get_sale(&orphan->batch), orphan->epoch},
                                .detected_at_ms = sk_get_monotonic_ms()};
    bool is_bound = true;

    if (sk_list_find(&journal->unbound, &epoch, sk_compare_sales) == nullptr &&
        !sk_broker_probe_epoch(connections->amqp, epoch.open.sale, orphan->epoch, &is_bound)) {
        return false;
    }
    if (!is_bound) {
        sk_list_add(&journal->unbound, &epoch);
        sk_list_sort(&journal->unbound, sk_compare_sales);
    }
    return true;
}

static bool
has_unsent_entry(const sk_journal_t *journal, const sk_unbound_epoch_t *epoch)
{
    for (size_t i = 0; i < journal->entries.count; i++) {
        const sk_journal_entry_t *entry = &journal->entries.at[i];
        if (!entry->is_sent && entry->due_at_ms <= epoch->last_due_at_ms &&
            sk_id_get_sale(&entry->batch) == epoch->open.sale) {
            return true;
        }
    }
    return false;
}

/*
 * An epoch is never bound twice, so a lost binding requires a rebuild. That discards the journal,
 * which has the only copy of any order that the broker lost too. It therefore waits until a scan
 * has listed the whole journal, and those entries have been sent.
 */
static bool
rebuild_unbound_epochs(sk_journal_t *journal, sk_connections_t *connections,
                       const sk_open_sale_t *sales, size_t count, const sk_pipeline_t *pipelines)
{
    int64_t now_ms = sk_get_monotonic_ms();
    size_t kept_count = 0;
    bool ok = true;

    for (size_t i = 0; i < journal->unbound.count; i++) {
        sk_unbound_epoch_t epoch = journal->unbound.at[i];
        const sk_open_sale_t *sale =
            count == 0 ? nullptr : bsearch(&epoch, sales, count, sizeof(*sales), sk_compare_sales);
        if (sale == nullptr || sale->epoch != epoch.open.epoch) {
            continue;
        }
        if (epoch.last_due_at_ms == 0 && !is_sample_full(&pipelines[sale - sales], count)) {
            epoch.last_due_at_ms = now_ms + SK_DEADLINE_MS;
        }
        if (now_ms - epoch.detected_at_ms < REBUILD_DELAY_MAX_MS &&
            (epoch.last_due_at_ms == 0 || has_unsent_entry(journal, &epoch))) {
            journal->unbound.at[kept_count++] = epoch;
        } else {
            ok &=
                request_rebuild(connections, sale->sale, sale->epoch, "its routing key is unbound");
        }
    }
    journal->unbound.count = kept_count;
    return ok;
}

/*
 * `orphans` belong to one sale. They are sent with the queue's routing key, which is always bound.
 */
static bool
send_group(sk_journal_t *journal, sk_connections_t *connections, sk_journal_entry_t *const *orphans,
           size_t count)
{
    sk_part_t parts[GROUP_SIZE];
    sk_pipeline_t pipeline = {};
    size_t evaluated_count = 0;
    bool ok = true;

    for (size_t i = 0; i < count && ok; i++) {
        parts[evaluated_count] = (sk_part_t){.kind = SK_PART_ORDERS};
        entry_result_e entry =
            evaluate_entry(connections, &pipeline, orphans[i], &parts[evaluated_count].batch);
        if (entry == ENTRY_EVALUATED) {
            evaluated_count++;
            continue;
        }
        sk_part_free(&parts[evaluated_count]);
        ok = entry == ENTRY_SETTLED ||
             (entry == ENTRY_CORRUPT &&
              request_rebuild(connections, sk_id_get_sale(&orphans[i]->batch), orphans[i]->epoch,
                              "a batch has no snapshot"));
    }
    if (ok && evaluated_count > 0) {
        ok = (sk_broker_send(connections->amqp, parts, evaluated_count) ||
              (sk_broker_declare(connections->amqp) &&
               sk_broker_send(connections->amqp, parts, evaluated_count))) &&
             probe_binding(journal, connections, orphans[0]);
        sk_log("sale %u: swept %zu batches from the journal", sk_part_get_sale(parts),
               evaluated_count);
    }
    for (size_t i = 0; i < count && ok; i++) {
        orphans[i]->due_at_ms = sk_get_monotonic_ms() + RESEND_MS;
        orphans[i]->is_sent = true;
    }
    while (evaluated_count > 0) {
        sk_part_free(&parts[--evaluated_count]);
    }
    sk_pipeline_free(&pipeline);
    return ok;
}

static bool
send_orphans(sk_journal_t *journal, sk_connections_t *connections)
{
    int64_t now_ms = sk_get_monotonic_ms();
    sk_journal_entry_t *orphans[GROUP_SIZE];
    size_t count = 0;

    for (size_t i = 0; i < journal->entries.count; i++) {
        sk_journal_entry_t *entry = &journal->entries.at[i];
        bool ends_sale = i + 1 == journal->entries.count ||
                         sk_id_get_sale(&entry[1].batch) != sk_id_get_sale(&entry->batch);
        if (entry->due_at_ms <= now_ms) {
            orphans[count++] = entry;
        }
        if (count == GROUP_SIZE || (count > 0 && ends_sale)) {
            if (!sk_broker_connect(connections->amqp) ||
                !send_group(journal, connections, orphans, count)) {
                return false;
            }
            if (sk_get_monotonic_ms() - now_ms > SENDING_TIME_MAX_MS) {
                break;
            }
            count = 0;
        }
    }
    return true;
}

bool
sk_journal_sweep(sk_journal_t *journal, sk_connections_t *connections, const sk_open_sale_t *sales,
                 size_t count, bool may_send)
{
    sk_pipeline_t *pipelines = calloc(count + 1, sizeof(sk_pipeline_t));

    if (pipelines == nullptr) {
        return sk_fail("out of memory");
    }
    bool scanned = scan_journals(journal, connections, sales, count, pipelines) &&
                   rebuild_unbound_epochs(journal, connections, sales, count, pipelines);
    for (size_t i = 0; i < count; i++) {
        sk_pipeline_free(&pipelines[i]);
    }
    free(pipelines);
    return (!may_send || send_orphans(journal, connections)) && scanned;
}

void
sk_journal_free(sk_journal_t *journal)
{
    sk_list_free(&journal->entries);
    sk_list_free(&journal->unbound);
}
