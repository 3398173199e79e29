/*
 * The messages that a worker could not apply. Only replaying orders needs more than RabbitMQ. Each
 * operation scans up to `limit` messages from the head of the parking queue, and requeues those it
 * does not remove.
 */
#ifndef SK_WORKER_OPERATIONS_PARKED_H
#define SK_WORKER_OPERATIONS_PARKED_H

#include "worker/operations/operation.h"

constexpr int SK_PARKED_LIMIT_DEFAULT = 1000;
constexpr int SK_PARKED_ID_LEN = 12;

typedef struct {
    char id[SK_PARKED_ID_LEN + 1]; /* a digest of the body, so it is stable across scans */
    sk_text_t body;
    bool is_readable; /* by this release; the members below are valid only if so */
    int64_t sent_at_ms;
    int64_t part_count;
    uint32_t sale;    /* of the first part; all parts of a message share a queue */
    const char *kind; /* likewise */
} sk_parked_message_t;

typedef struct {
    int64_t queue_length; /* before the scan */
    int64_t scanned_count;
    int64_t removed_count;
    int64_t rejected_order_count; /* of the replayed orders, for lack of stock or as duplicates */
} sk_parked_result_t;

/* `message` is valid only during the call. Returns false to stop with SK_ERROR_ABORTED. */
typedef bool sk_parked_message_f(void *context, const sk_parked_message_t *message);

[[nodiscard]] bool sk_list_parked(sk_operation_t *operation, int64_t limit,
                                  sk_parked_message_f *on_message, void *context,
                                  sk_parked_result_t *result);

/* Publishes each readable message to its sale's queue, and removes it after the confirm. */
[[nodiscard]] bool sk_replay_parked(sk_operation_t *operation, int64_t limit,
                                    sk_parked_result_t *result);

/* Removes every message with this id. `result` is valid after SK_ERROR_NOT_FOUND too. */
[[nodiscard]] bool sk_discard_parked(sk_operation_t *operation, int64_t limit, const char *id,
                                     sk_parked_result_t *result);

void sk_parked_message_write_json(sk_json_t *json, const sk_parked_message_t *message);

/* `removed_key` names the count of removed messages: "replayed" or "discarded". */
void sk_parked_result_write_json(sk_json_t *json, const sk_parked_result_t *result,
                                 const char *removed_key);

#endif
