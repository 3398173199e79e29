/* A pipeline: Redis commands and their replies, which it owns until it is reset or freed. */
#ifndef SK_CLIENTS_REDIS_PIPELINE_H
#define SK_CLIENTS_REDIS_PIPELINE_H

#include "core/protocol/keys.h"
#include "clients/redis/reply.h"

typedef enum {
    SK_PIPELINE_UNSENT,    /* no command reached a server */
    SK_PIPELINE_UNKNOWN,   /* commands may have run; never resend a reservation */
    SK_PIPELINE_REJECTED,  /* complete, with an error reply, possibly inside EXEC */
    SK_PIPELINE_SUCCEEDED, /* complete, without an error reply */
} sk_pipeline_status_e;

/* Commands for one hash slot, sent consecutively on one connection. A zeroed pipeline is empty. */
typedef struct {
    sk_buf_t commands;
    size_t command_count;
    size_t argument_count_offset; /* in `commands`, of the last command's decimal argument count */
    size_t argument_count_len;
    size_t transaction_begin; /* the indexes of the commands between MULTI and EXEC */
    size_t transaction_end;
    uint16_t slot;
    /*
     * Zero, or the `connection` of an earlier execution. The pipeline stays unsent if that
     * connection has been replaced, which would have discarded a WATCH.
     */
    uint64_t required_connection;
    /* Zero, or the `instance` of the server. The pipeline stays unsent on any other. */
    uint64_t required_instance;

    sk_pipeline_status_e status;
    redisReply **replies; /* one per command */
    size_t reply_count;
    size_t reply_capacity;
    uint64_t connection;
    /*
     * A digest of the server's run_id, master_replid and evicted_keys. While it is unchanged, the
     * server has lost no data except through commands. Nonzero once the pipeline has been sent.
     */
    uint64_t instance;
} sk_pipeline_t;

/* Clears the commands, replies and requirements, keeps the buffers, and routes by `key`. */
void sk_pipeline_reset(sk_pipeline_t *pipeline, sk_text_t key);
void sk_pipeline_free(sk_pipeline_t *pipeline);

/*
 * Starts a command, to which the append functions add arguments. Returns the index of its reply,
 * for sk_pipeline_get_reply. An allocation failure is reported when the pipeline is executed.
 */
size_t sk_pipeline_add_command(sk_pipeline_t *pipeline, const char *name);

/* The same, with `key` as the first argument. */
size_t sk_pipeline_add_key_command(sk_pipeline_t *pipeline, const char *name, sk_name_t key);

void sk_pipeline_append_argument(sk_pipeline_t *pipeline, sk_text_t argument);
void sk_pipeline_append_string(sk_pipeline_t *pipeline, const char *argument);
void sk_pipeline_append_number(sk_pipeline_t *pipeline, int64_t argument);

/* MULTI and EXEC. A pipeline has at most one transaction. */
void sk_pipeline_begin_transaction(sk_pipeline_t *pipeline);
void sk_pipeline_end_transaction(sk_pipeline_t *pipeline);

/* Whether the pipeline succeeded and its transaction ran, which a modified WATCH key prevents. */
[[nodiscard]] bool sk_pipeline_is_committed(const sk_pipeline_t *pipeline);

/*
 * The reply to the command at `index`, from inside the EXEC reply if that command was in the
 * transaction. Null unless the pipeline succeeded and that command ran. The pipeline owns it.
 */
const redisReply *sk_pipeline_get_reply(const sk_pipeline_t *pipeline, size_t index);

/* For the client: frees earlier replies and allocates the reply array. False if out of memory. */
[[nodiscard]] bool sk_pipeline_prepare(sk_pipeline_t *pipeline);

/* Returns the first error reply, including inside EXEC, or absent text. */
sk_text_t sk_pipeline_get_error(const sk_pipeline_t *pipeline);

/* Whether the replies to a rejected pipeline prove that it changed nothing. */
[[nodiscard]] bool sk_pipeline_had_no_effect(const sk_pipeline_t *pipeline);

#endif
