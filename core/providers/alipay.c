/*
 * The provider "alipay", for asynchronous trade notifications signed with RSA2. Alipay signs the
 * percent-decoded bytes, and every field that is read is ASCII, so UTF-8 and GBK are handled alike.
 */
#include "core/base/form.h"
#include "core/model/money.h"
#include "core/providers/allowlist.h"
#include "core/providers/provider.h"
#include "core/providers/rsa_keyring.h"

constexpr int CNY_DECIMALS = 2;

typedef struct {
    sk_rsa_keyring_t keyring;
    sk_allowlist_t app_ids;
    sk_allowlist_t seller_ids;
    char detail[SK_PARSE_ERROR_SIZE];
} alipay_state_t;

enum {
    PARAMETER_KEY,
    PARAMETER_APP_ID,
    PARAMETER_SELLER_ID
};

static const sk_provider_parameter_t parameters[] = {
    [PARAMETER_KEY] = {"key=", "key=FILE", SK_PARAMETER_KEY_FILE, true},
    [PARAMETER_APP_ID] = {"app_id=", "app_id=ID", SK_PARAMETER_TEXT, true},
    [PARAMETER_SELLER_ID] = {"seller_id=", "seller_id=ID", SK_PARAMETER_TEXT, true},
};

enum {
    NOTIFY_TYPE,
    APP_ID,
    SELLER_ID,
    ORDER,
    TRADE,
    STATUS,
    TOTAL,
    REFUNDED,
    REFUND_TIME,
    OPERATION,
    FIELD_COUNT
};

static const char *const field_names[FIELD_COUNT] = {
    [NOTIFY_TYPE] = "notify_type", [APP_ID] = "app_id",       [SELLER_ID] = "seller_id",
    [ORDER] = "out_trade_no",      [TRADE] = "trade_no",      [STATUS] = "trade_status",
    [TOTAL] = "total_amount",      [REFUNDED] = "refund_fee", [REFUND_TIME] = "gmt_refund",
    [OPERATION] = "out_biz_no",
};

/* Alipay's SDKs disagree on whether the signed text has these fields. */
enum {
    WITH_BLANK_FIELDS = 1 << 0,
    WITH_SIGN_TYPE = 1 << 1
};

static void
build_signed_text(const sk_form_t *form, unsigned options, sk_buf_t *out)
{
    for (size_t i = 0; i < form->field_count; i++) {
        const sk_form_field_t *field = &form->fields[i];
        if (sk_text_equals_string(field->name, "sign") ||
            (!(options & WITH_SIGN_TYPE) && sk_text_equals_string(field->name, "sign_type")) ||
            (!(options & WITH_BLANK_FIELDS) && sk_text_trim(field->value).len == 0)) {
            continue;
        }
        sk_buf_add_string(out, out->len > 0 ? "&" : "");
        sk_buf_add(out, field->name.data, field->name.len);
        sk_buf_add_string(out, "=");
        sk_buf_add(out, field->value.data, field->value.len);
    }
}

/* The algorithm is always RSA2, whatever the unsigned sign_type says. */
static bool
verify_signature(const alipay_state_t *state, const sk_form_t *form, bool is_trade)
{
    char storage[2048];
    sk_buf_t text = SK_BUF_ON(storage);
    unsigned options_max = is_trade ? WITH_BLANK_FIELDS : WITH_BLANK_FIELDS | WITH_SIGN_TYPE;
    size_t previous_len = 0;
    bool is_valid = false;

    for (unsigned options = 0; !is_valid && options <= options_max; options++) {
        sk_buf_clear(&text);
        build_signed_text(form, options, &text);
        sk_text_t part = sk_buf_get_text(&text);
        is_valid =
            !text.failed && text.len != previous_len &&
            sk_rsa_keyring_verify(&state->keyring, &part, 1, sk_form_get_value(form, "sign"));
        previous_len = text.len;
    }
    sk_buf_free(&text);
    return is_valid;
}

/*
 * The signed text does not escape & and =, so one signature fits several ways of splitting it. The
 * fields that are read are the same in all of them, unless one is embedded in another field.
 */
static bool
embeds_field(const sk_form_field_t *field)
{
    sk_text_t rest = field->value;

    if (memchr(field->name.data, '&', field->name.len) != nullptr ||
        memchr(field->name.data, '=', field->name.len) != nullptr) {
        return true;
    }
    for (sk_text_split(&rest, '&'); rest.len > 0;) {
        sk_text_t pair = sk_text_split(&rest, '&');
        for (size_t i = 0; i < FIELD_COUNT; i++) {
            sk_text_t suffix = pair;
            if (sk_text_skip_prefix(&suffix, field_names[i]) && sk_text_skip_prefix(&suffix, "=")) {
                return true;
            }
        }
    }
    return false;
}

static const char *
authenticate_trade(alipay_state_t *state, const sk_form_t *form,
                   const sk_text_t values[FIELD_COUNT])
{
    for (size_t i = 0; i < form->field_count; i++) {
        if (embeds_field(&form->fields[i])) {
            return sk_format_parse_error(
                state->detail, "the field %s embeds another field, so the signature is ambiguous",
                sk_text_quote(form->fields[i].name).text);
        }
    }
    const char *error =
        sk_allowlist_check(&state->app_ids, "app_id", values[APP_ID], state->detail);
    return error != nullptr ? error
                            : sk_allowlist_check(&state->seller_ids, "seller_id", values[SELLER_ID],
                                                 state->detail);
}

static int64_t
parse_yuan(sk_text_t text)
{
    int64_t fen;

    return sk_money_parse(text, CNY_DECIMALS, SK_AMOUNT_MAX, &fen) == nullptr ? fen
                                                                              : SK_AMOUNT_UNKNOWN;
}

static sk_outcome_e
read_trade(const sk_text_t values[FIELD_COUNT], sk_notification_t *notification,
           const char **detail)
{
    int64_t refunded = values[REFUNDED].len > 0 ? parse_yuan(values[REFUNDED]) : 0;
    bool has_id =
        sk_text_copy_plain(notification->payment, sizeof(notification->payment), values[TRADE]);

    notification->has_order = sk_id_parse(values[ORDER], &notification->order);
    notification->amount = parse_yuan(values[TOTAL]);
    strcpy(notification->currency, "CNY");
    if (refunded == 0) {
        bool is_paid = sk_text_equals_string(values[STATUS], "TRADE_SUCCESS") ||
                       sk_text_equals_string(values[STATUS], "TRADE_FINISHED");
        notification->type = SK_NOTIFICATION_SUCCEEDED;
        return is_paid && values[REFUND_TIME].len == 0 && values[OPERATION].len == 0 ? SK_ACCEPTED
                                                                                     : SK_IGNORED;
    }
    if (refunded == SK_AMOUNT_UNKNOWN || !has_id) {
        *detail = "a refund needs trade_no, and refund_fee in yuan with up to two decimals";
        return SK_BAD_REQUEST;
    }
    /* Only the refund of its whole amount closes a paid trade. */
    notification->type = SK_NOTIFICATION_REFUNDED;
    if (!sk_text_equals_string(values[STATUS], "TRADE_CLOSED")) {
        notification->amount = refunded;
    }
    return SK_ACCEPTED;
}

static sk_outcome_e
read_form(alipay_state_t *state, const sk_form_t *form, sk_notification_t *notification,
          const char **detail)
{
    sk_text_t values[FIELD_COUNT];

    /* Trimmed, because a blank field may be unsigned and must count as absent. */
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        values[i] = sk_text_trim(sk_form_get_value(form, field_names[i]));
    }
    bool is_trade = values[NOTIFY_TYPE].len == 0 ||
                    sk_text_equals_string(values[NOTIFY_TYPE], "trade_status_sync");
    if (!verify_signature(state, form, is_trade)) {
        *detail = "the RSA2 signature is missing or wrong; key= must be Alipay's public key, not "
                  "the application's";
        return SK_UNAUTHORIZED;
    }
    if (!is_trade) {
        return SK_IGNORED;
    }
    *detail = authenticate_trade(state, form, values);
    return *detail != nullptr ? SK_UNAUTHORIZED : read_trade(values, notification, detail);
}

static sk_outcome_e
verify_and_parse(void *state, const sk_provider_request_t *request, sk_notification_t *notification,
                 const char **detail)
{
    sk_form_t form;

    *detail = sk_form_parse(request->body, &form);
    sk_outcome_e outcome =
        *detail != nullptr ? SK_BAD_REQUEST : read_form(state, &form, notification, detail);
    sk_form_free(&form);
    return outcome;
}

/* Alipay retries unless the body is exactly "success". */
static void
write_response(sk_outcome_e outcome, const char *, sk_provider_response_t *response)
{
    bool is_success = sk_outcomes[outcome].problem.data == nullptr;

    response->status = sk_outcomes[is_success ? SK_OK : outcome].status;
    response->content_type = "text/plain";
    sk_buf_add_string(&response->body, is_success ? "success" : "fail");
}

static const char *
configure_alipay(void *data, size_t parameter_index, sk_provider_value_t value)
{
    alipay_state_t *state = data;

    switch (parameter_index) {
    case PARAMETER_KEY:
        return sk_rsa_keyring_add(&state->keyring, value.text);
    case PARAMETER_APP_ID:
        return sk_allowlist_add(&state->app_ids, "", value.text)
                   ? nullptr
                   : "expected one application's id, such as 2021000000000001";
    default:
        return sk_allowlist_add(&state->seller_ids, "2088", value.text)
                   ? nullptr
                   : "expected one seller's id (PID), which starts with 2088";
    }
}

static void
free_state(void *data)
{
    alipay_state_t *state = data;

    sk_rsa_keyring_free(&state->keyring);
    sk_allowlist_free(&state->app_ids);
    sk_allowlist_free(&state->seller_ids);
}

const sk_provider_t sk_alipay_provider = {
    .name = "alipay",
    .usage = "expected key=FILE, app_id=ID or seller_id=ID",
    .parameters = parameters,
    .parameter_count = SK_COUNT(parameters),
    .state_size = sizeof(alipay_state_t),
    .configure = configure_alipay,
    .verify_and_parse = verify_and_parse,
    .write_response = write_response,
    .free_state = free_state,
};
