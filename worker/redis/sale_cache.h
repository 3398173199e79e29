/* A sale's cached copy in Redis: its state, and the commands that write orders to it. */
#ifndef SK_WORKER_REDIS_SALE_CACHE_H
#define SK_WORKER_REDIS_SALE_CACHE_H

#include "worker/runtime/connections.h"

typedef struct {
    sk_sale_t record; /* `epoch` is zero if there is no record */
    sk_counters_t counters;
    int64_t applied;
    bool has_old_format; /* an older release wrote the record; only `record.epoch` is set */
    const char *error;   /* why the queried epoch cannot sell; null if it can */
} sk_cache_state_t;

/* Appends the query, and returns the `reply_index` for sk_cache_state_read. */
size_t sk_cache_state_append_query(sk_pipeline_t *pipeline, uint32_t sale, uint32_t epoch);
void sk_cache_state_read(const sk_pipeline_t *pipeline, size_t reply_index, uint32_t epoch,
                         sk_cache_state_t *cache_state);

/* Executes the query in a pipeline of its own, and reads the reply. */
[[nodiscard]] bool sk_cache_state_fetch(sk_connections_t *connections, uint32_t sale,
                                        uint32_t epoch, sk_cache_state_t *cache_state);

/* Appends a WATCH on the record and the applied number. Reservations modify neither. */
void sk_cache_state_watch(sk_pipeline_t *pipeline, uint32_t sale, uint32_t epoch);

/* Decodes a field name of the journal hash. */
[[nodiscard]] static inline bool
sk_id_decode(sk_text_t bytes, sk_id_t *id)
{
    sk_reader_t in = {.rest = bytes};
    sk_wire_read_bytes(&in, id->bytes, sizeof(id->bytes));
    return sk_wire_is_complete(&in);
}

/* Resets the pipeline, and routes it to the hash slot of `sale`. */
void sk_pipeline_reset_for_sale(sk_pipeline_t *pipeline, uint32_t sale);

/* Buffered arguments of one command, so that one pass can build several. Zero-initialize. */
typedef struct {
    sk_buf_t texts;
    size_t count;
} sk_arguments_t;

void sk_arguments_add(sk_arguments_t *arguments, sk_text_t text);

/* Appends the command, unless `arguments` is empty, and frees `arguments`. `key` may be null. */
void sk_arguments_write(sk_arguments_t *arguments, sk_pipeline_t *pipeline, const char *command,
                        const sk_name_t *key);

/* Buffers orders until they are flushed. The last write to a field wins. Zero-initialize. */
typedef struct {
    sk_arguments_t holds;
    sk_arguments_t past;
    sk_arguments_t orders;
    sk_arguments_t waiting;     /* scores and members */
    sk_arguments_t not_waiting; /* members; an order never waits a second time */
    sk_arguments_t paid; /* for each update of the paid list: two bounds, and a member or nothing */
} sk_cache_writer_t;

void sk_cache_writer_add_order(sk_cache_writer_t *writer, const sk_order_t *order);

/* Adds a closed order that is older than its buyer's latest closed order. */
void sk_cache_writer_add_older_order(sk_cache_writer_t *writer, const sk_order_t *order);

/* Rewrites a closed order. `is_latest`: it is its buyer's latest closed order. */
void sk_cache_writer_amend_order(sk_cache_writer_t *writer, const sk_order_t *order,
                                 bool is_latest);
void sk_cache_writer_flush(sk_cache_writer_t *writer, sk_pipeline_t *pipeline, uint32_t sale,
                           uint32_t epoch);

/* Each appends one SET. */
void sk_cache_set_record(sk_pipeline_t *pipeline, const sk_sale_t *record);
void sk_cache_set_applied(sk_pipeline_t *pipeline, const sk_sale_t *record, int64_t applied);

#endif
