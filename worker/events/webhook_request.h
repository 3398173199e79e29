/* One signed POST to a webhook endpoint, as a transfer of a libcurl multi handle. */
#ifndef SK_WORKER_EVENTS_WEBHOOK_REQUEST_H
#define SK_WORKER_EVENTS_WEBHOOK_REQUEST_H

#include <curl/curl.h>

#include "core/base/mac.h"

constexpr int SK_WEBHOOK_TIMEOUT_MS = 15'000;

/* Zero-initialize. It must not move while `curl` is set. */
typedef struct {
    CURL *curl; /* null unless the request is running */
    struct curl_slist *headers;
    size_t response_size;
    bool has_refused_address;
    char error[CURL_ERROR_SIZE];
} sk_webhook_request_t;

/*
 * Adds a POST of the shop event `body` to `multi`. `body` must outlive the request. Call
 * sk_webhook_request_close even after a failure.
 */
[[nodiscard]] bool sk_webhook_request_start(sk_webhook_request_t *request, CURLM *multi,
                                            const char *url, const sk_mac_t *key, sk_text_t body);

/*
 * For a transfer that ended with `code`, returns whether the endpoint accepted the event. If not,
 * fails with the cause and sets `retry_after_s`, which is zero without a Retry-After header.
 */
[[nodiscard]] bool sk_webhook_request_check_response(const sk_webhook_request_t *request,
                                                     CURLcode code, int64_t *retry_after_s);

/* Cancels the transfer if it is running, and frees it. The request may then be started again. */
void sk_webhook_request_close(sk_webhook_request_t *request, CURLM *multi);

#endif
