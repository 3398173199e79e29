/* Webhook endpoints. `id` is an endpoint's number as text; an unknown one is SK_ERROR_NOT_FOUND. */
#ifndef SK_WORKER_OPERATIONS_WEBHOOKS_H
#define SK_WORKER_OPERATIONS_WEBHOOKS_H

#include "core/base/json_write.h"
#include "core/model/sale.h"
#include "core/protocol/webhook.h"
#include "worker/operations/operation.h"

typedef struct {
    char sale[SK_NAME_MAX + 1]; /* empty for the payments that belong to no sale */
    int64_t after_seq;          /* the event after this one is failing */
    char error[256];
    int64_t since_ms;
    int64_t retry_at_ms; /* zero once retries have stopped */
} sk_webhook_failure_t;

typedef struct {
    int64_t id;
    char url[SK_WEBHOOK_URL_MAX + 1];
    uint64_t event_mask; /* a bit for each sk_event_e; zero selects all */
    int64_t created_at_ms;
    char secret[64]; /* empty, except after sk_create_webhook */
    int64_t lag_ms;
    int64_t failing_count;        /* the sales whose next event has failed */
    int64_t stopped_count;        /* those of them that are no longer retried */
    sk_webhook_failure_t failure; /* the oldest, if `failing_count` is not zero */
} sk_webhook_t;

typedef struct {
    sk_webhook_t at[SK_WEBHOOK_ENDPOINTS_MAX];
    size_t count;
} sk_webhooks_t;

/* Adds the event type `name`, such as "order.paid", to `event_mask`. */
[[nodiscard]] bool sk_webhook_add_event_type(uint64_t *event_mask, sk_text_t name,
                                             sk_error_t *error);

/* Creates an endpoint, which receives the events that occur from now on. */
[[nodiscard]] bool sk_create_webhook(sk_operation_t *operation, const char *url,
                                     uint64_t event_mask, sk_webhook_t *webhook);

/* Lists the endpoints whose id is greater than `after_id`, oldest first. */
[[nodiscard]] bool sk_list_webhooks(sk_operation_t *operation, int64_t after_id,
                                    sk_webhooks_t *webhooks);

[[nodiscard]] bool sk_find_webhook(sk_operation_t *operation, const char *id,
                                   sk_webhook_t *webhook);

/* Sets `webhook` to the endpoint as it was. */
[[nodiscard]] bool sk_delete_webhook(sk_operation_t *operation, const char *id,
                                     sk_webhook_t *webhook);

typedef struct {
    const char *sale;  /* may be null */
    bool is_unmatched; /* selects the payments that belong to no sale */
    int64_t after_seq; /* negative if it was not given, which means zero */
} sk_webhook_replay_t;

/*
 * Moves the endpoint's cursor for the selected sale to `after_seq`, backwards or forwards. If no
 * sale is selected, makes every failing event due now instead.
 */
[[nodiscard]] bool sk_replay_webhook(sk_operation_t *operation, const char *id,
                                     const sk_webhook_replay_t *replay, sk_webhook_t *webhook);

void sk_webhook_write_json(sk_json_t *json, const sk_webhook_t *webhook);

#endif
