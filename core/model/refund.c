/* The set of a payment's refunds: merging, totals and encoding. */
#include "core/model/refund.h"

#include <sys/param.h>

#include "core/base/text.h"

constexpr int VERSION = 1;

static bool
is_same_refund(const sk_refund_t *a, const sk_refund_t *b)
{
    return a->has_failed == b->has_failed && strcmp(a->id, b->id) == 0 &&
           (a->id[0] != '\0' || (a->amount == b->amount && a->occurred_at_ms == b->occurred_at_ms));
}

bool
sk_refunds_add(sk_refunds_t *refunds, const sk_refund_t *refund)
{
    for (size_t i = 0; i < refunds->count; i++) {
        sk_refund_t *known = &refunds->at[i];
        if (is_same_refund(known, refund)) {
            bool is_changed =
                refund->amount > known->amount || refund->occurred_at_ms < known->occurred_at_ms;
            known->amount = MAX(known->amount, refund->amount);
            known->occurred_at_ms = MIN(known->occurred_at_ms, refund->occurred_at_ms);
            return is_changed;
        }
    }
    sk_list_add(refunds, refund);
    return true;
}

static int64_t
get_amount(const sk_refund_t *refund, int64_t payment_amount)
{
    return refund->amount == SK_AMOUNT_UNKNOWN ? payment_amount
                                               : MIN(refund->amount, payment_amount);
}

static bool
is_part(const sk_refund_t *refund)
{
    return !refund->has_failed && refund->id[0] != '\0';
}

/* Whether `failure` reverses all or some of `refund`. A part needs a failure with its id, or none.
 */
static bool
reverses_refund(const sk_refund_t *failure, const sk_refund_t *refund)
{
    return failure->has_failed &&
           (failure->occurred_at_ms == 0 || failure->occurred_at_ms >= refund->occurred_at_ms) &&
           (refund->id[0] == '\0' || failure->id[0] == '\0' ||
            strcmp(failure->id, refund->id) == 0);
}

/* What remains of `refund` after the failures that occurred before `until_ms`. */
static int64_t
compute_net_amount(const sk_refunds_t *refunds, const sk_refund_t *refund, int64_t payment_amount,
                   int64_t until_ms)
{
    int64_t net = get_amount(refund, payment_amount);

    for (size_t i = 0; i < refunds->count && net > 0; i++) {
        const sk_refund_t *failure = &refunds->at[i];
        if (failure->occurred_at_ms < until_ms && reverses_refund(failure, refund)) {
            bool is_same_id = is_part(refund) && failure->id[0] != '\0';
            net -= is_same_id ? net : get_amount(failure, payment_amount);
        }
    }
    return MAX(net, 0);
}

/* The sum of the parts just before a failure at `time_ms`. */
static int64_t
sum_parts_at(const sk_refunds_t *refunds, int64_t payment_amount, int64_t time_ms)
{
    int64_t sum = 0;

    for (size_t i = 0; i < refunds->count && sum < payment_amount; i++) {
        const sk_refund_t *refund = &refunds->at[i];
        if (is_part(refund) && refund->occurred_at_ms <= time_ms) {
            sum += compute_net_amount(refunds, refund, payment_amount, time_ms);
        }
    }
    return MIN(sum, payment_amount);
}

sk_refund_totals_t
sk_refunds_sum(const sk_refunds_t *refunds, int64_t payment_amount)
{
    int64_t net = sum_parts_at(refunds, payment_amount, INT64_MAX);
    int64_t peak = net;

    for (size_t i = 0; i < refunds->count; i++) {
        const sk_refund_t *refund = &refunds->at[i];
        int64_t before_failures = 0;
        if (!refund->has_failed) {
            before_failures = get_amount(refund, payment_amount);
            int64_t remaining = compute_net_amount(refunds, refund, payment_amount, INT64_MAX);
            net = MAX(net, remaining);
        } else if (refund->occurred_at_ms != 0) {
            before_failures = sum_parts_at(refunds, payment_amount, refund->occurred_at_ms);
        }
        peak = MAX(peak, before_failures);
    }
    return (sk_refund_totals_t){peak, net};
}

void
sk_refunds_encode(const sk_refunds_t *refunds, sk_buf_t *out)
{
    sk_wire_add_number(out, VERSION);
    for (size_t i = 0; i < refunds->count; i++) {
        const sk_refund_t *refund = &refunds->at[i];
        sk_wire_add_number(out, refund->has_failed);
        sk_wire_add_text(out, sk_text_from_string(refund->id));
        sk_amount_encode(refund->amount, out);
        sk_wire_add_number(out, (uint64_t) refund->occurred_at_ms);
    }
}

bool
sk_refunds_decode(sk_text_t value, sk_refunds_t *refunds)
{
    sk_reader_t in = {.rest = value};

    sk_wire_require(&in, sk_wire_read_number(&in, VERSION) == VERSION);
    while (!in.failed && in.rest.len > 0) {
        sk_refund_t refund = {.has_failed = sk_wire_read_number(&in, 1)};
        sk_wire_read_string(&in, refund.id, sizeof(refund.id));
        refund.amount = sk_amount_read(&in);
        refund.occurred_at_ms = sk_wire_read_i64(&in, SK_TIME_MAX_MS);
        sk_list_add(refunds, &refund);
    }
    return !in.failed;
}
