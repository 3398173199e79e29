/* The provider "stripe", for Checkout, Payment Links and PaymentIntents. */
#include <openssl/crypto.h>

#include "core/base/text.h"
#include "core/providers/allowlist.h"
#include "core/providers/hmac_scheme.h"
#include "core/providers/json_fields.h"
#include "core/providers/signed_time.h"
#include "core/providers/stripe_amount.h"

typedef struct {
    sk_hmac_state_t hmac;
    sk_allowlist_t payment_links;
    sk_allowlist_t accounts;
    char detail[SK_PARSE_ERROR_SIZE];
} stripe_state_t;

enum {
    PARAMETER_KEY,
    PARAMETER_TOLERANCE,
    PARAMETER_PAYMENT_LINK,
    PARAMETER_ACCOUNT
};

static const sk_provider_parameter_t parameters[] = {
    [PARAMETER_KEY] = {"key=", "key=FILE", SK_PARAMETER_KEY_FILE, true},
    [PARAMETER_TOLERANCE] = SK_TOLERANCE_PARAMETER,
    [PARAMETER_PAYMENT_LINK] = {"payment_link=", "payment_link=ID", SK_PARAMETER_TEXT, false},
    [PARAMETER_ACCOUNT] = {"account=", "account=ID", SK_PARAMETER_TEXT, false},
};

/* Unlike Standard Webhooks, Stripe signs with the whole text, prefix and all. */
static const char *
add_key(sk_keyring_t *keyring, sk_text_t secret)
{
    sk_text_t rest = secret;
    if (!sk_text_skip_prefix(&rest, "whsec_")) {
        return "this is not an endpoint's signing secret, which starts with \"whsec_\"";
    }
    return sk_keyring_add_text(keyring, secret);
}

static void
add_signature(sk_buf_t *signatures, sk_text_t hex)
{
    unsigned char bytes[SK_MAC_SIZE];

    if (hex.len != 2 * sizeof(bytes)) {
        return;
    }
    for (size_t i = 0; i < sizeof(bytes); i++) {
        int high = OPENSSL_hexchar2int((unsigned char) hex.data[2 * i]);
        int low = OPENSSL_hexchar2int((unsigned char) hex.data[2 * i + 1]);
        if (high < 0 || low < 0) {
            return;
        }
        bytes[i] = (unsigned char) (high << 4 | low);
    }
    sk_buf_add(signatures, bytes, sizeof(bytes));
}

static const char *
authenticate_request(const sk_hmac_state_t *state, const sk_provider_request_t *request)
{
    char storage[256];
    sk_buf_t signatures = SK_BUF_ON(storage);
    sk_text_t timestamp = {};

    for (sk_text_t rest = request->get_header(request->context, "stripe-signature");
         rest.len > 0;) {
        sk_text_t pair = sk_text_trim(sk_text_split(&rest, ','));
        if (sk_text_skip_prefix(&pair, "t=")) {
            timestamp = pair;
        } else if (sk_text_skip_prefix(&pair, "v1=")) {
            add_signature(&signatures, pair);
        }
    }

    sk_text_t parts[] = {timestamp, sk_text_from_string("."), request->body};
    const char *error = sk_hmac_authenticate(state, request, parts, SK_COUNT(parts),
                                             sk_buf_get_text(&signatures), timestamp);
    sk_buf_free(&signatures);
    return error;
}

enum {
    EVENT_OBJECT,
    TYPE,
    CREATED,
    ACCOUNT,
    LIVE_MODE,
    ID,
    CLIENT_REFERENCE,
    METADATA_ORDER,
    METADATA_SUBTOTAL,
    INTENT,
    CHARGE,
    MODE,
    PAYMENT_LINK,
    PAYMENT_STATUS,
    STATUS,
    AMOUNT,
    TOTAL,
    SUBTOTAL,
    RECEIVED,
    REFUNDED,
    CURRENCY,
    FIELD_COUNT
};

static const char *const paths[FIELD_COUNT] = {
    [EVENT_OBJECT] = "object",
    [TYPE] = "type",
    [CREATED] = "created",
    [ACCOUNT] = "account",
    [LIVE_MODE] = "livemode",
    [ID] = "data.object.id",
    [CLIENT_REFERENCE] = "data.object.client_reference_id",
    [METADATA_ORDER] = "data.object.metadata.seckill_order",
    [METADATA_SUBTOTAL] = "data.object.metadata.seckill_subtotal",
    [INTENT] = "data.object.payment_intent",
    [CHARGE] = "data.object.charge",
    [MODE] = "data.object.mode",
    [PAYMENT_LINK] = "data.object.payment_link",
    [PAYMENT_STATUS] = "data.object.payment_status",
    [STATUS] = "data.object.status",
    [AMOUNT] = "data.object.amount",
    [TOTAL] = "data.object.amount_total",
    [SUBTOTAL] = "data.object.amount_subtotal",
    [RECEIVED] = "data.object.amount_received",
    [REFUNDED] = "data.object.amount_refunded",
    [CURRENCY] = "data.object.currency",
};

/* A checkout by a delayed method completes unpaid, and its own event follows. */
static bool
is_settled(const sk_json_field_t fields[FIELD_COUNT], const sk_json_field_t *order)
{
    sk_id_t order_id;

    /* A free checkout that names no order is some other product's, and nothing is owed for it. */
    return sk_json_field_equals(&fields[PAYMENT_STATUS], "paid") ||
           (sk_json_field_equals(&fields[PAYMENT_STATUS], "no_payment_required") &&
            sk_text_equals_string(sk_json_get_field_text(&fields[TOTAL], SK_JSON_NUMBER), "0") &&
            sk_id_parse(sk_json_get_field_text(order, SK_JSON_STRING), &order_id));
}

/* Each classifier sets `type` and `selected`, or returns false for an irrelevant `event`. */
static bool
classify_session_event(sk_text_t event, const sk_json_field_t fields[FIELD_COUNT],
                       sk_notification_type_e *type, sk_notification_fields_t *selected)
{
    bool has_failed = sk_text_equals_string(event, "async_payment_failed");

    *type = has_failed ? SK_NOTIFICATION_FAILED : SK_NOTIFICATION_SUCCEEDED;
    selected->order =
        &fields[fields[METADATA_ORDER].type == SK_JSON_STRING ? METADATA_ORDER : CLIENT_REFERENCE];
    selected->amount = &fields[TOTAL];
    selected->subtotal = &fields[SUBTOTAL];
    return has_failed || sk_text_equals_string(event, "async_payment_succeeded") ||
           (sk_text_equals_string(event, "completed") && is_settled(fields, selected->order));
}

/* An intent without the metadata belongs to a Checkout Session or to another product. */
static bool
classify_intent_event(sk_text_t event, const sk_json_field_t fields[FIELD_COUNT],
                      sk_notification_type_e *type, sk_notification_fields_t *selected)
{
    bool has_failed = sk_text_equals_string(event, "payment_failed");

    *type = has_failed ? SK_NOTIFICATION_FAILED : SK_NOTIFICATION_SUCCEEDED;
    selected->order = &fields[METADATA_ORDER];
    selected->amount = &fields[has_failed ? AMOUNT : RECEIVED];
    selected->subtotal = &fields[METADATA_SUBTOTAL];
    return selected->order->type != SK_JSON_ABSENT &&
           (has_failed || sk_text_equals_string(event, "succeeded"));
}

static bool
classify_event(const sk_json_field_t fields[FIELD_COUNT], sk_notification_type_e *type,
               sk_notification_fields_t *selected)
{
    sk_text_t event = sk_json_get_field_text(&fields[TYPE], SK_JSON_STRING);

    /* The PaymentIntent is what a checkout, its refunds and its dispute have in common. */
    selected->payment = &fields[fields[INTENT].type == SK_JSON_STRING   ? INTENT
                                : fields[CHARGE].type == SK_JSON_STRING ? CHARGE
                                                                        : ID];
    selected->currency = &fields[CURRENCY];
    if (sk_text_skip_prefix(&event, "checkout.session.")) {
        return classify_session_event(event, fields, type, selected);
    }
    if (sk_text_skip_prefix(&event, "payment_intent.")) {
        return classify_intent_event(event, fields, type, selected);
    }
    if (sk_text_skip_prefix(&event, "charge.dispute.")) {
        bool is_closed = sk_text_equals_string(event, "closed");
        *type = sk_json_field_equals(&fields[STATUS], "lost") ? SK_NOTIFICATION_DISPUTE_LOST
                : is_closed                                   ? SK_NOTIFICATION_DISPUTE_WON
                                                              : SK_NOTIFICATION_DISPUTE_OPENED;
        return is_closed || sk_text_equals_string(event, "created");
    }
    if (sk_text_equals_string(event, "refund.failed")) {
        *type = SK_NOTIFICATION_REFUND_FAILED;
        selected->refund = &fields[ID];
        selected->amount = &fields[AMOUNT];
        return true;
    }
    *type = SK_NOTIFICATION_REFUNDED;
    selected->amount = &fields[REFUNDED];
    return sk_text_equals_string(event, "charge.refunded");
}

static const char *
check_optional_id(stripe_state_t *state, const sk_allowlist_t *list, const char *parameter,
                  const sk_json_field_t *field)
{
    return field->type == SK_JSON_ABSENT
               ? nullptr
               : sk_allowlist_check(list, parameter, sk_json_get_field_text(field, SK_JSON_STRING),
                                    state->detail);
}

/*
 * Returns null, or why the payment may not pay the order that it names. A buyer can add an order's
 * id to any Payment Link, and a connected account's owner can create any checkout.
 */
static const char *
check_origin(stripe_state_t *state, const sk_json_field_t fields[FIELD_COUNT])
{
    if (fields[MODE].type != SK_JSON_ABSENT && !sk_json_field_equals(&fields[MODE], "payment")) {
        return sk_format_parse_error(state->detail, "the session's mode is %s, not \"payment\"",
                                     sk_json_describe_value(&fields[MODE]).text);
    }
    if (fields[ACCOUNT].type != SK_JSON_ABSENT &&
        !sk_text_equals_string(sk_json_get_field_text(&fields[LIVE_MODE], SK_JSON_BOOL), "true")) {
        return "it is a test event of a connected account";
    }
    const char *cause = check_optional_id(state, &state->accounts, "account", &fields[ACCOUNT]);
    return cause != nullptr ? cause
                            : check_optional_id(state, &state->payment_links, "payment_link",
                                                &fields[PAYMENT_LINK]);
}

static sk_outcome_e
verify_and_parse(void *data, const sk_provider_request_t *request, sk_notification_t *notification,
                 const char **detail)
{
    stripe_state_t *state = data;
    sk_json_field_t fields[FIELD_COUNT];
    sk_notification_fields_t selected = {};
    sk_notification_type_e type;
    uint64_t created_s;

    *detail = authenticate_request(&state->hmac, request);
    if (*detail != nullptr) {
        return SK_UNAUTHORIZED;
    }
    *detail = sk_notification_extract_fields(request->body, paths, fields, FIELD_COUNT);
    if (*detail == nullptr && sk_json_field_equals(&fields[EVENT_OBJECT], "v2.core.event")) {
        *detail = "this is a thin event; configure the destination to send snapshot events";
    }
    if (*detail != nullptr) {
        return SK_BAD_REQUEST;
    }
    /* Metadata values are always strings. */
    if (fields[METADATA_SUBTOTAL].type == SK_JSON_STRING) {
        fields[METADATA_SUBTOTAL].type = SK_JSON_NUMBER;
    }
    if (!classify_event(fields, &type, &selected)) {
        return SK_IGNORED;
    }
    *detail = sk_notification_fill(notification, type, selected);
    if (*detail != nullptr) {
        return SK_BAD_REQUEST;
    }
    notification->amount =
        sk_stripe_amount_to_minor_units(notification->amount, notification->currency);
    notification->subtotal =
        sk_stripe_amount_to_minor_units(notification->subtotal, notification->currency);
    if (sk_text_parse_number(sk_json_get_field_text(&fields[CREATED], SK_JSON_NUMBER),
                             SK_TIME_MAX_MS / 1000, &created_s)) {
        notification->occurred_at_ms = (int64_t) created_s * 1000;
    }
    *detail = notification->has_order ? check_origin(state, fields) : nullptr;
    notification->is_foreign = *detail != nullptr;
    return SK_ACCEPTED;
}

static const char *
configure_stripe(void *data, size_t parameter_index, sk_provider_value_t value)
{
    stripe_state_t *state = data;

    switch (parameter_index) {
    case PARAMETER_KEY:
        return add_key(&state->hmac.keyring, value.text);
    case PARAMETER_TOLERANCE:
        return sk_signed_time_set_tolerance(&state->hmac.tolerance_ms, value);
    case PARAMETER_PAYMENT_LINK:
        return sk_allowlist_add(&state->payment_links, "plink_", value.text)
                   ? nullptr
                   : "expected one Payment Link's id, which starts with \"plink_\", not its URL";
    default:
        return sk_allowlist_add(&state->accounts, "acct_", value.text)
                   ? nullptr
                   : "expected one connected account's id, which starts with \"acct_\"";
    }
}

static void
free_state(void *data)
{
    stripe_state_t *state = data;

    sk_keyring_free(&state->hmac.keyring);
    sk_allowlist_free(&state->payment_links);
    sk_allowlist_free(&state->accounts);
}

const sk_provider_t sk_stripe_provider = {
    .name = "stripe",
    .usage = "expected key=FILE, payment_link=ID, account=ID, or tolerance=TIME from 1s",
    .parameters = parameters,
    .parameter_count = SK_COUNT(parameters),
    .state_size = sizeof(stripe_state_t),
    .configure = configure_stripe,
    .verify_and_parse = verify_and_parse,
    .write_response = sk_hmac_write_response,
    .free_state = free_state,
};
