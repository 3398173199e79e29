/* A payment's names, encoding and JSON. */
#include "core/model/payment.h"

/* Version 2 adds this to the status, and appends fields. Version 1 has no tag. */
constexpr int VERSION_2_TAG = 64;

static const char *const status_names[] = {
    [SK_PAYMENT_ACCEPTED] = "accepted",     [SK_PAYMENT_FAILED] = "failed",
    [SK_PAYMENT_REFUND_DUE] = "refund_due", [SK_PAYMENT_REFUNDED] = "refunded",
    [SK_PAYMENT_UNMATCHED] = "unmatched",   [SK_PAYMENT_PENDING] = "pending",
    [SK_PAYMENT_DISMISSED] = "dismissed",
};

static const char *const reason_names[] = {
    [SK_REASON_IN_TIME] = "in_time",
    [SK_REASON_DECLINED] = "declined",
    [SK_REASON_LATE] = "late",
    [SK_REASON_SECOND] = "second",
    [SK_REASON_WRONG_AMOUNT] = "wrong_amount",
    [SK_REASON_WRONG_CURRENCY] = "wrong_currency",
    [SK_REASON_UNMATCHED] = "unmatched",
    [SK_REASON_CANCELLED] = "cancelled",
    [SK_REASON_REFUND_ONLY] = "refund_only",
    [SK_REASON_REFUNDED_FIRST] = "refunded_first",
    [SK_REASON_PAID_LATE] = "paid_late",
    [SK_REASON_EARLY] = "early",
    [SK_REASON_REFUND_FAILED] = "refund_failed",
    [SK_REASON_FOREIGN] = "foreign",
    [SK_REASON_DUPLICATE_ID] = "duplicate_id",
    [SK_REASON_DISPUTE_ONLY] = "dispute_only",
};

static const char *const dispute_names[] = {
    [SK_DISPUTE_NONE] = "none",
    [SK_DISPUTE_OPEN] = "open",
    [SK_DISPUTE_WON] = "won",
    [SK_DISPUTE_LOST] = "lost",
};

const char *
sk_payment_status_get_name(sk_payment_status_e status)
{
    return status_names[status];
}

const char *
sk_payment_reason_get_name(sk_payment_reason_e reason)
{
    return reason_names[reason];
}

const char *
sk_dispute_get_name(sk_dispute_e dispute)
{
    return dispute_names[dispute];
}

static size_t
find_name(const char *const *names, size_t count, sk_text_t name)
{
    size_t i = 0;
    while (i < count && !sk_text_equals_string(name, names[i])) {
        i++;
    }
    return i;
}

bool
sk_payment_status_parse(sk_text_t name, sk_payment_status_e *status)
{
    *status = (sk_payment_status_e) find_name(status_names, SK_COUNT(status_names), name);
    return *status < SK_COUNT(status_names);
}

bool
sk_payment_parse_names(sk_text_t status, sk_text_t reason, sk_text_t dispute, sk_payment_t *payment)
{
    payment->reason = (sk_payment_reason_e) find_name(reason_names, SK_COUNT(reason_names), reason);
    payment->dispute = (sk_dispute_e) find_name(dispute_names, SK_COUNT(dispute_names), dispute);
    return sk_payment_status_parse(status, &payment->status) &&
           payment->reason < SK_COUNT(reason_names) && payment->dispute < SK_COUNT(dispute_names);
}

void
sk_payment_encode(const sk_payment_t *payment, sk_buf_t *out)
{
    sk_wire_add_text(out, sk_text_from_string(payment->provider));
    sk_wire_add_text(out, sk_text_from_string(payment->id));
    sk_wire_add_number(out, payment->has_order);
    sk_buf_add(out, payment->order.bytes, sizeof(payment->order.bytes));
    sk_wire_add_number(out, VERSION_2_TAG + payment->status);
    sk_wire_add_number(out, payment->reason);
    sk_amount_encode(payment->amount, out);
    sk_wire_add_text(out, sk_text_from_string(payment->currency));
    sk_amount_encode(payment->refunded, out);
    sk_amount_encode(payment->subtotal, out);
    sk_wire_add_number(out, payment->dispute);
}

void
sk_payment_read(sk_reader_t *in, sk_payment_t *payment)
{
    sk_wire_read_string(in, payment->provider, sizeof(payment->provider));
    sk_wire_read_string(in, payment->id, sizeof(payment->id));
    payment->has_order = sk_wire_read_number(in, 1);
    sk_wire_read_bytes(in, payment->order.bytes, sizeof(payment->order.bytes));
    uint32_t tagged_status = sk_wire_read_u32(in, VERSION_2_TAG + SK_COUNT(status_names) - 1);
    payment->status = (sk_payment_status_e) (tagged_status % VERSION_2_TAG);
    sk_wire_require(in, payment->status < SK_COUNT(status_names));
    payment->reason = (sk_payment_reason_e) sk_wire_read_u32(in, SK_COUNT(reason_names) - 1);
    payment->amount = sk_amount_read(in);
    sk_wire_read_string(in, payment->currency, sizeof(payment->currency));
    payment->refunded = sk_amount_read(in);
    payment->subtotal = payment->amount;
    payment->dispute = SK_DISPUTE_NONE;
    if (tagged_status >= VERSION_2_TAG) {
        payment->subtotal = sk_amount_read(in);
        payment->dispute = (sk_dispute_e) sk_wire_read_u32(in, SK_DISPUTE_LOST);
    }
}

static void
write_amount(sk_json_t *json, const char *key, int64_t amount)
{
    if (amount == SK_AMOUNT_UNKNOWN) {
        sk_json_write_string(json, key, nullptr);
    } else {
        sk_json_write_number(json, key, amount);
    }
}

void
sk_payment_write_members(sk_json_t *json, const sk_payment_t *payment)
{
    char order[SK_ID_TEXT_LEN + 1];

    sk_id_format(&payment->order, order);
    sk_json_write_string(json, "id", payment->id);
    sk_json_write_string(json, "provider", payment->provider);
    sk_json_write_string(json, "order", payment->has_order ? order : nullptr);
    sk_json_write_string(json, "status", status_names[payment->status]);
    sk_json_write_string(json, "reason", reason_names[payment->reason]);
    write_amount(json, "subtotal", payment->subtotal);
    write_amount(json, "amount", payment->amount);
    sk_json_write_string(json, "currency",
                         payment->currency[0] == '\0' ? nullptr : payment->currency);
    write_amount(json, "refunded", payment->refunded);
    sk_json_write_string(json, "dispute",
                         payment->dispute == SK_DISPUTE_NONE ? nullptr
                                                             : dispute_names[payment->dispute]);
}
