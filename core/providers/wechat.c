/*
 * The provider "wechat", for WeChat Pay API v3. A notification is a JSON envelope signed with RSA,
 * whose resource is JSON encrypted with AES-256-GCM.
 */
#include <openssl/err.h>
#include <openssl/evp.h>

#include "core/providers/allowlist.h"
#include "core/providers/json_fields.h"
#include "core/providers/rsa_keyring.h"
#include "core/providers/signed_time.h"

constexpr int API_KEY_LEN = 32;
constexpr int NONCE_LEN = 12;
constexpr int TAG_LEN = 16;

typedef struct {
    sk_rsa_keyring_t keyring;
    char api_key[API_KEY_LEN + 1];
    sk_allowlist_t merchant_ids;
    sk_allowlist_t app_ids;
    int64_t tolerance_ms;
    char detail[SK_PARSE_ERROR_SIZE];
} wechat_state_t;

enum {
    PARAMETER_KEY,
    PARAMETER_API_KEY,
    PARAMETER_MERCHANT_ID,
    PARAMETER_APP_ID,
    PARAMETER_TOLERANCE
};

static const sk_provider_parameter_t parameters[] = {
    [PARAMETER_KEY] = {"key=", "key=FILE", SK_PARAMETER_KEY_FILE, true},
    [PARAMETER_API_KEY] = {"api_key=", "api_key=FILE", SK_PARAMETER_KEY_FILE, true},
    [PARAMETER_MERCHANT_ID] = {"mchid=", "mchid=ID", SK_PARAMETER_TEXT, true},
    [PARAMETER_APP_ID] = {"appid=", "appid=ID", SK_PARAMETER_TEXT, true},
    [PARAMETER_TOLERANCE] = SK_TOLERANCE_PARAMETER,
};

/* A probe must get a failure response, but counts as ignored so that it raises no alert. */
static const char probe_detail[] = "this is a signature probe, which is wrong on purpose";

/* Every key is tried, so the serial header serves only the error message. */
static const char *
authenticate_request(wechat_state_t *state, const sk_provider_request_t *request,
                     sk_text_t signature)
{
    sk_text_t scheme = request->get_header(request->context, "wechatpay-signature-type");
    sk_text_t timestamp = request->get_header(request->context, "wechatpay-timestamp");
    sk_text_t nonce = request->get_header(request->context, "wechatpay-nonce");
    sk_text_t newline = sk_text_from_string("\n");
    sk_text_t parts[] = {timestamp, newline, nonce, newline, request->body, newline};

    if (scheme.len > 0 && !sk_text_equals_string(scheme, "WECHATPAY2-SHA256-RSA2048")) {
        return sk_format_parse_error(
            state->detail, "Wechatpay-Signature-Type is %s, expected WECHATPAY2-SHA256-RSA2048",
            sk_text_quote(scheme).text);
    }
    if (!sk_rsa_keyring_verify(&state->keyring, parts, SK_COUNT(parts), signature)) {
        return sk_format_parse_error(
            state->detail,
            "the signature is missing or wrong; key= must be WeChat Pay's public key or platform "
            "certificate with the serial %s",
            sk_text_quote(request->get_header(request->context, "wechatpay-serial")).text);
    }
    return sk_signed_time_check(request, timestamp, state->tolerance_ms);
}

/* Decrypts `data` in place, and removes its trailing tag. False if the tag is wrong. */
[[nodiscard]] static bool
decrypt_resource(const wechat_state_t *state, sk_text_t nonce, sk_text_t associated_data,
                 sk_buf_t *data)
{
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    unsigned char *bytes = (unsigned char *) data->data;
    int written_len;

    data->len -= TAG_LEN;
    bool is_authentic =
        cipher != nullptr &&
        EVP_DecryptInit_ex(cipher, EVP_aes_256_gcm(), nullptr,
                           (const unsigned char *) state->api_key,
                           (const unsigned char *) nonce.data) &&
        EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_LEN, bytes + data->len) > 0 &&
        EVP_DecryptUpdate(cipher, nullptr, &written_len,
                          (const unsigned char *) associated_data.data,
                          (int) associated_data.len) &&
        EVP_DecryptUpdate(cipher, bytes, &written_len, bytes, (int) data->len) &&
        EVP_DecryptFinal_ex(cipher, bytes + data->len, &written_len) > 0;
    EVP_CIPHER_CTX_free(cipher);
    ERR_clear_error();
    return is_authentic;
}

enum {
    MERCHANT_ID,
    APP_ID,
    ORDER,
    TRANSACTION,
    TRADE_STATE,
    REFUND,
    REFUND_STATUS,
    TOTAL,
    REFUNDED,
    CURRENCY,
    RESOURCE_FIELD_COUNT
};

static const char *const resource_paths[RESOURCE_FIELD_COUNT] = {
    [MERCHANT_ID] = "mchid",
    [APP_ID] = "appid",
    [ORDER] = "out_trade_no",
    [TRANSACTION] = "transaction_id",
    [TRADE_STATE] = "trade_state",
    [REFUND] = "refund_id",
    [REFUND_STATUS] = "refund_status",
    [TOTAL] = "amount.total", /* amount.payer_total is lower after a coupon */
    [REFUNDED] = "amount.refund",
    [CURRENCY] = "amount.currency",
};

/* A refund has no appid. */
static const char *
check_merchant(wechat_state_t *state, const sk_json_field_t fields[RESOURCE_FIELD_COUNT],
               bool is_refund)
{
    const char *error = sk_allowlist_check(
        &state->merchant_ids, "mchid", sk_json_get_field_text(&fields[MERCHANT_ID], SK_JSON_STRING),
        state->detail);

    if (error != nullptr || (is_refund && fields[APP_ID].type == SK_JSON_ABSENT)) {
        return error;
    }
    return sk_allowlist_check(&state->app_ids, "appid",
                              sk_json_get_field_text(&fields[APP_ID], SK_JSON_STRING),
                              state->detail);
}

static sk_outcome_e
read_resource(wechat_state_t *state, sk_text_t resource, bool is_refund,
              sk_notification_t *notification, const char **detail)
{
    sk_json_field_t fields[RESOURCE_FIELD_COUNT];

    *detail = sk_notification_extract_fields(resource, resource_paths, fields, SK_COUNT(fields));
    if (*detail != nullptr) {
        return SK_BAD_REQUEST;
    }
    *detail = check_merchant(state, fields, is_refund);
    if (*detail != nullptr) {
        return SK_UNAUTHORIZED;
    }
    /* An abnormal or closed refund was never counted, so there is nothing to undo. */
    size_t status_index = is_refund ? REFUND_STATUS : TRADE_STATE;
    if (!sk_json_field_equals(&fields[status_index], "SUCCESS")) {
        *detail = sk_format_parse_error(state->detail, "%s is %s for transaction_id %s",
                                        resource_paths[status_index],
                                        sk_json_describe_value(&fields[status_index]).text,
                                        sk_json_describe_value(&fields[TRANSACTION]).text);
        return SK_IGNORED;
    }
    if (is_refund &&
        (fields[REFUND].type == SK_JSON_ABSENT || fields[REFUNDED].type == SK_JSON_ABSENT)) {
        *detail = "a refund needs refund_id and amount.refund";
        return SK_BAD_REQUEST;
    }
    if (fields[CURRENCY].type == SK_JSON_ABSENT) {
        strcpy(notification->currency, "CNY");
    }
    *detail = sk_notification_fill(
        notification, is_refund ? SK_NOTIFICATION_REFUNDED : SK_NOTIFICATION_SUCCEEDED,
        (sk_notification_fields_t){.order = &fields[ORDER],
                                   .payment = &fields[TRANSACTION],
                                   .refund = &fields[REFUND],
                                   .amount = &fields[is_refund ? REFUNDED : TOTAL],
                                   .currency = &fields[CURRENCY]});
    return *detail == nullptr ? SK_ACCEPTED : SK_BAD_REQUEST;
}

/* `ciphertext` and `resource` are empty buffers, which the caller frees. */
static sk_outcome_e
read_envelope(wechat_state_t *state, sk_text_t body, sk_buf_t *ciphertext, sk_buf_t *resource,
              sk_notification_t *notification, const char **detail)
{
    enum {
        EVENT,
        ALGORITHM,
        NONCE,
        ASSOCIATED_DATA,
        CIPHERTEXT
    };
    sk_json_field_t fields[] = {
        [EVENT] = {.path = "event_type"},
        [ALGORITHM] = {.path = "resource.algorithm"},
        [NONCE] = {.path = "resource.nonce"},
        [ASSOCIATED_DATA] = {.path = "resource.associated_data"},
        [CIPHERTEXT] = {.path = "resource.ciphertext", .long_text = ciphertext},
    };

    *detail = sk_json_extract_fields(body, fields, SK_COUNT(fields), SK_JSON_ANY_BYTES);
    if (*detail != nullptr) {
        return SK_BAD_REQUEST;
    }
    sk_text_t event = sk_json_get_field_text(&fields[EVENT], SK_JSON_STRING);
    bool is_refund = sk_text_skip_prefix(&event, "REFUND.");
    if (!is_refund && !sk_text_equals_string(event, "TRANSACTION.SUCCESS")) {
        return SK_IGNORED;
    }
    sk_text_t nonce = sk_json_get_field_text(&fields[NONCE], SK_JSON_STRING);
    if (!sk_json_field_equals(&fields[ALGORITHM], "AEAD_AES_256_GCM") || nonce.len != NONCE_LEN ||
        !sk_text_decode_base64(resource, sk_buf_get_text(ciphertext), SK_BASE64) ||
        resource->len < TAG_LEN) {
        *detail = "the resource needs the algorithm AEAD_AES_256_GCM, a nonce of 12 bytes and a "
                  "ciphertext in base64";
        return SK_BAD_REQUEST;
    }
    if (!decrypt_resource(state, nonce,
                          sk_json_get_field_text(&fields[ASSOCIATED_DATA], SK_JSON_STRING),
                          resource)) {
        *detail = "the signature is valid but the resource does not decrypt; api_key= must be the "
                  "merchant's current APIv3 key";
        return SK_UNAVAILABLE;
    }
    return read_resource(state, sk_buf_get_text(resource), is_refund, notification, detail);
}

static sk_outcome_e
verify_and_parse(void *state, const sk_provider_request_t *request, sk_notification_t *notification,
                 const char **detail)
{
    sk_text_t signature = request->get_header(request->context, "wechatpay-signature");
    sk_buf_t ciphertext = {};
    sk_buf_t resource = {};

    if (sk_text_skip_prefix(&signature, "WECHATPAY/SIGNTEST/")) {
        *detail = probe_detail;
        return SK_IGNORED;
    }
    *detail = authenticate_request(state, request, signature);
    if (*detail != nullptr) {
        return SK_UNAUTHORIZED;
    }
    sk_outcome_e outcome =
        read_envelope(state, request->body, &ciphertext, &resource, notification, detail);
    sk_buf_free(&ciphertext);
    sk_buf_free(&resource);
    return outcome;
}

/* WeChat Pay retries unless the status is 200 or 204. */
static void
write_response(sk_outcome_e outcome, const char *detail, sk_provider_response_t *response)
{
    sk_json_t json = sk_json_create_writer(&response->body);

    outcome = detail == probe_detail ? SK_UNAUTHORIZED : outcome;
    bool is_success = sk_outcomes[outcome].problem.data == nullptr;
    response->status = sk_outcomes[is_success ? SK_OK : outcome].status;
    response->content_type = "application/json";
    sk_json_begin_object(&json, nullptr);
    sk_json_write_string(&json, "code", is_success ? "SUCCESS" : "FAIL");
    if (!is_success) {
        sk_json_write_string(&json, "message",
                             detail != nullptr ? detail : sk_outcomes[outcome].code);
    }
    sk_json_end_object(&json);
}

static const char *
set_api_key(wechat_state_t *state, sk_text_t key)
{
    if (state->api_key[0] != '\0') {
        return "there can be one api_key= at most";
    }
    return key.len == API_KEY_LEN && sk_text_copy_plain(state->api_key, sizeof(state->api_key), key)
               ? nullptr
               : "expected the APIv3 key, which is one line of 32 characters";
}

static const char *
configure_wechat(void *data, size_t parameter_index, sk_provider_value_t value)
{
    wechat_state_t *state = data;

    switch (parameter_index) {
    case PARAMETER_KEY:
        return sk_rsa_keyring_add(&state->keyring, value.text);
    case PARAMETER_API_KEY:
        return set_api_key(state, value.text);
    case PARAMETER_MERCHANT_ID:
        return sk_allowlist_add(&state->merchant_ids, "", value.text)
                   ? nullptr
                   : "expected one merchant's id, such as 1900000001";
    case PARAMETER_APP_ID:
        return sk_allowlist_add(&state->app_ids, "", value.text)
                   ? nullptr
                   : "expected one application's id, such as wx0000000000000001";
    default:
        return sk_signed_time_set_tolerance(&state->tolerance_ms, value);
    }
}

static void
free_state(void *data)
{
    wechat_state_t *state = data;

    sk_rsa_keyring_free(&state->keyring);
    OPENSSL_cleanse(state->api_key, sizeof(state->api_key));
    sk_allowlist_free(&state->merchant_ids);
    sk_allowlist_free(&state->app_ids);
}

const sk_provider_t sk_wechat_provider = {
    .name = "wechat",
    .usage = "expected key=FILE, api_key=FILE, mchid=ID, appid=ID, or tolerance=TIME from 1s",
    .parameters = parameters,
    .parameter_count = SK_COUNT(parameters),
    .state_size = sizeof(wechat_state_t),
    .configure = configure_wechat,
    .verify_and_parse = verify_and_parse,
    .write_response = write_response,
    .free_state = free_state,
};
