/*
 * The provider "standard": the signature of the Standard Webhooks specification, with seckill's own
 * body.
 */
#include <openssl/crypto.h>

#include "core/base/text.h"
#include "core/base/time_format.h"
#include "core/providers/hmac_scheme.h"
#include "core/providers/json_fields.h"
#include "core/providers/signed_time.h"

constexpr int KEY_MIN = 24;

enum {
    KEY,
    TOLERANCE
};

static const sk_provider_parameter_t parameters[] = {
    [KEY] = {"key=", "key=FILE", SK_PARAMETER_KEY_FILE, true},
    [TOLERANCE] = SK_TOLERANCE_PARAMETER,
};

static const char *
add_key(sk_keyring_t *keyring, sk_text_t secret)
{
    sk_buf_t key = {};
    const char *error = "the secret must be \"whsec_\" and at least 24 bytes in base64";

    sk_text_skip_prefix(&secret, "whsec_");
    if (sk_text_decode_base64(&key, secret, SK_BASE64) && key.len >= KEY_MIN) {
        error = sk_keyring_add_any(keyring, sk_buf_get_text(&key));
        OPENSSL_cleanse(key.data, key.capacity);
    }
    sk_buf_free(&key);
    return error;
}

static const char *
authenticate_request(const sk_hmac_state_t *state, const sk_provider_request_t *request)
{
    sk_text_t message_id = request->get_header(request->context, "webhook-id");
    char storage[256];
    sk_buf_t signatures = SK_BUF_ON(storage);

    for (sk_text_t rest = request->get_header(request->context, "webhook-signature");
         rest.len > 0;) {
        sk_text_t signature = sk_text_split(&rest, ' ');
        size_t previous_len = signatures.len;
        if (sk_text_skip_prefix(&signature, "v1,") &&
            sk_text_decode_base64(&signatures, signature, SK_BASE64) &&
            signatures.len != previous_len + SK_MAC_SIZE) {
            signatures.len = previous_len;
        }
    }

    sk_text_t timestamp = request->get_header(request->context, "webhook-timestamp");
    sk_text_t dot = sk_text_from_string(".");
    sk_text_t parts[] = {message_id, dot, timestamp, dot, request->body};
    const char *error = sk_hmac_authenticate(
        state, request, parts, SK_COUNT(parts),
        message_id.len > 0 ? sk_buf_get_text(&signatures) : (sk_text_t){}, timestamp);
    sk_buf_free(&signatures);
    return error;
}

enum {
    TYPE,
    TIMESTAMP,
    ORDER,
    PAYMENT,
    REFUND,
    AMOUNT,
    SUBTOTAL,
    CURRENCY,
    FIELD_COUNT
};

static const char *
read_fields(const sk_json_field_t fields[FIELD_COUNT], sk_notification_type_e type,
            sk_notification_t *notification)
{
    /* The time only orders refunds and their failures, so an invalid one counts as absent. */
    (void) sk_time_parse(sk_json_get_field_text(&fields[TIMESTAMP], SK_JSON_STRING),
                         &notification->occurred_at_ms);
    return sk_notification_fill(notification, type,
                                (sk_notification_fields_t){.order = &fields[ORDER],
                                                           .payment = &fields[PAYMENT],
                                                           .refund = &fields[REFUND],
                                                           .amount = &fields[AMOUNT],
                                                           .subtotal = &fields[SUBTOTAL],
                                                           .currency = &fields[CURRENCY]});
}

static sk_outcome_e
verify_and_parse(void *state, const sk_provider_request_t *request, sk_notification_t *notification,
                 const char **detail)
{
    static const char *const paths[FIELD_COUNT] = {
        [TYPE] = "type",
        [TIMESTAMP] = "timestamp",
        [ORDER] = "data.order",
        [PAYMENT] = "data.payment",
        [REFUND] = "data.refund",
        [AMOUNT] = "data.amount",
        [SUBTOTAL] = "data.subtotal",
        [CURRENCY] = "data.currency",
    };
    static const char *const types[] = {
        [SK_NOTIFICATION_SUCCEEDED] = "payment.succeeded",
        [SK_NOTIFICATION_FAILED] = "payment.failed",
        [SK_NOTIFICATION_REFUNDED] = "payment.refunded",
        [SK_NOTIFICATION_REFUND_FAILED] = "payment.refund_failed",
        [SK_NOTIFICATION_DISPUTE_OPENED] = "payment.disputed",
        [SK_NOTIFICATION_DISPUTE_WON] = "payment.dispute_won",
        [SK_NOTIFICATION_DISPUTE_LOST] = "payment.dispute_lost",
    };
    sk_json_field_t fields[FIELD_COUNT];

    *detail = authenticate_request(state, request);
    if (*detail != nullptr) {
        return SK_UNAUTHORIZED;
    }
    *detail = sk_notification_extract_fields(request->body, paths, fields, FIELD_COUNT);
    if (*detail == nullptr && fields[TYPE].type != SK_JSON_STRING) {
        *detail = "the notification has no string member \"type\"";
    }
    if (*detail != nullptr) {
        return SK_BAD_REQUEST;
    }
    for (size_t i = 0; i < SK_COUNT(types); i++) {
        if (sk_json_field_equals(&fields[TYPE], types[i])) {
            *detail = read_fields(fields, (sk_notification_type_e) i, notification);
            return *detail == nullptr ? SK_ACCEPTED : SK_BAD_REQUEST;
        }
    }
    return SK_IGNORED;
}

static const char *
configure_standard(void *data, size_t parameter_index, sk_provider_value_t value)
{
    sk_hmac_state_t *state = data;

    return parameter_index == KEY ? add_key(&state->keyring, value.text)
                                  : sk_signed_time_set_tolerance(&state->tolerance_ms, value);
}

static void
free_state(void *state)
{
    sk_keyring_free(&((sk_hmac_state_t *) state)->keyring);
}

const sk_provider_t sk_standard_provider = {
    .name = "standard",
    .usage = "expected key=FILE, or tolerance=TIME from 1s",
    .parameters = parameters,
    .parameter_count = SK_COUNT(parameters),
    .state_size = sizeof(sk_hmac_state_t),
    .message_id_header = "webhook-id",
    .configure = configure_standard,
    .verify_and_parse = verify_and_parse,
    .write_response = sk_hmac_write_response,
    .free_state = free_state,
};
