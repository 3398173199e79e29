#include "worker/events/webhook_request.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>

#include "clients/net/clock.h"
#include "core/base/json_read.h"
#include "core/protocol/webhook.h"
#include "worker/runtime/log.h"

constexpr size_t RESPONSE_SIZE_MAX = 65'536;

/* libcurl calls this for each resolved address, so DNS cannot change it after the check. */
static curl_socket_t
open_socket(void *context, curlsocktype, struct curl_sockaddr *address)
{
    sk_webhook_request_t *request = context;

    if (!sk_webhook_is_address_allowed(&address->addr)) {
        request->has_refused_address = true;
        return CURL_SOCKET_BAD;
    }
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

/* Reading a short body keeps the connection reusable. A long one ends the transfer. */
static size_t
discard_response(const char *, size_t, size_t len, void *context)
{
    sk_webhook_request_t *request = context;

    request->response_size += len;
    return request->response_size <= RESPONSE_SIZE_MAX ? len : 0;
}

static bool
add_header(sk_webhook_request_t *request, const char *prefix, const char *value)
{
    char line[SK_JSON_VALUE_MAX + 64];

    snprintf(line, sizeof(line), "%s%s", prefix, value);
    struct curl_slist *headers = curl_slist_append(request->headers, line);
    if (headers == nullptr) {
        return sk_fail("out of memory");
    }
    request->headers = headers;
    return true;
}

/* The event's id is the message id, so that it is the same in every attempt. */
static bool
add_signed_headers(sk_webhook_request_t *request, const sk_mac_t *key, sk_text_t body)
{
    sk_json_field_t id;
    char timestamp[24];
    unsigned char mac[SK_MAC_SIZE];
    char signature[2 * SK_MAC_SIZE];

    sk_json_init_field(&id, "id", nullptr);
    const char *error = sk_json_extract_fields(body, &id, 1, SK_JSON_ANY_BYTES);
    if (error != nullptr) {
        return sk_fail("cannot read the event's id: %s", error);
    }
    snprintf(timestamp, sizeof(timestamp), "%" PRId64, sk_get_realtime_ms() / 1000);
    sk_text_t dot = sk_text_from_string(".");
    sk_text_t parts[] = {sk_text_from_string(id.text), dot, sk_text_from_string(timestamp), dot,
                         body};
    if (!sk_mac_sign(key, parts, SK_COUNT(parts), mac)) {
        return sk_fail("OpenSSL cannot sign the event");
    }
    EVP_EncodeBlock((unsigned char *) signature, mac, sizeof(mac));
    return add_header(request, "Content-Type: ", "application/json") &&
           add_header(request, "webhook-id: ", id.text) &&
           add_header(request, "webhook-timestamp: ", timestamp) &&
           add_header(request, "webhook-signature: v1,", signature);
}

/* libcurl's defaults verify the certificate and follow no redirect. */
static bool
set_options(sk_webhook_request_t *request, const char *url, sk_text_t body)
{
    CURL *curl = request->curl;

    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, request);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, (curl_write_callback) discard_response);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, request);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, request->error);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, request->headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long) body.len);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long) SK_WEBHOOK_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    /* Otherwise a timeout during a DNS lookup blocks every transfer until the lookup returns. */
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
    /* An empty proxy overrides http_proxy and its relatives, which would bypass open_socket. */
    return curl_easy_setopt(curl, CURLOPT_PROXY, "") == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https") == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_USERAGENT, "seckill/" SK_VERSION) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_URL, url) == CURLE_OK;
}

bool
sk_webhook_request_start(sk_webhook_request_t *request, CURLM *multi, const char *url,
                         const sk_mac_t *key, sk_text_t body)
{
    *request = (sk_webhook_request_t){.curl = curl_easy_init()};
    return add_signed_headers(request, key, body) &&
           ((request->curl != nullptr && set_options(request, url, body) &&
             curl_multi_add_handle(multi, request->curl) == CURLM_OK) ||
            sk_fail("libcurl cannot start the request"));
}

bool
sk_webhook_request_check_response(const sk_webhook_request_t *request, CURLcode code,
                                  int64_t *retry_after_s)
{
    long status = 0;
    curl_off_t retry_after = 0;

    curl_easy_getinfo(request->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(request->curl, CURLINFO_RETRY_AFTER, &retry_after);
    *retry_after_s = retry_after;
    if (status >= 200) {
        return status < 300 || sk_fail("HTTP status %ld%s", status,
                                       status < 400 ? "; redirects are not followed" : "");
    }
    if (code == CURLE_COULDNT_CONNECT && request->has_refused_address) {
        return sk_fail("the host has a link-local address, which is refused");
    }
    /* The detailed message may quote the server. */
    sk_text_t detail = sk_text_from_string(request->error);
    return sk_fail("%s", detail.len > 0 && sk_text_is_plain(detail) ? request->error
                                                                    : curl_easy_strerror(code));
}

void
sk_webhook_request_close(sk_webhook_request_t *request, CURLM *multi)
{
    if (request->curl != nullptr) {
        curl_multi_remove_handle(multi, request->curl);
        curl_easy_cleanup(request->curl);
    }
    curl_slist_free_all(request->headers);
    *request = (sk_webhook_request_t){};
}
