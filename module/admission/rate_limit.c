/* Consumes a token from each of a request's rate limits, or from none. */
#include "module/admission/rate_limit.h"

#include "module/admission/buyer_auth.h"
#include "module/admission/rate_limit_lease.h"
#include "module/http/response.h"
#include "module/shared/zone.h"

typedef struct {
    const sk_limit_t *limit;
    sk_text_t key;
    sk_bucket_t *bucket;
    sk_rate_t rate;
    bool is_leased;
} charge_t;

static charge_t
prepare_charge(sk_request_t *request, const sk_limit_t *limit)
{
    const sk_limit_zone_t *zone = limit->shared->data;
    charge_t charge = {
        .limit = limit, .key = sk_limit_key_evaluate(&zone->key, request), .rate = limit->rate};

    charge.bucket = sk_bucket_table_find(zone->buckets, charge.key, request->clock_ns);
    sk_bucket_cap_debt(charge.bucket, zone->largest_burst_ns, request->clock_ns);
    if (zone->node_count > 0) {
        charge.is_leased = sk_leases_are_available(sk_request_get_monotonic_ms(request));
        if (!charge.is_leased) {
            charge.rate = sk_rate_get_node_share(limit->rate, zone->node_count);
        }
    }
    return charge;
}

static void
log_refusal(sk_request_t *request, const sk_limit_t *limit)
{
    /* At most once a second, so that a flood of requests does not become disk load. */
    static time_t logged_at;
    const sk_limit_zone_t *zone = limit->shared->data;

    if (logged_at != ngx_time()) {
        logged_at = ngx_time();
        ngx_log_error(NGX_LOG_WARN, request->r->connection->log, 0,
                      "seckill: limiting requests%s by zone \"%V\"",
                      limit->is_dry_run ? ", dry run," : "", &zone->name);
    }
}

static void
record_dry_run(sk_request_t *request, const sk_limit_t *limit)
{
    request->limit_status = "rejected_dry_run";
    sk_slot->counts.dry_run_refusals++;
    log_refusal(request, limit);
}

static void
refund_charges(const charge_t *charges, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        (charges[i].is_leased ? sk_lease_refund : sk_bucket_refund)(charges[i].bucket,
                                                                    charges[i].rate);
    }
}

/*
 * Remembers the charges that a limit after the access phase must undo if it refuses. A client's own
 * bucket stays charged, since it limits how often that client can make nginx call the login.
 */
static void
save_refundable_charges(sk_request_t *request, const charge_t *charges, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const sk_limit_zone_t *zone = charges[i].limit->shared->data;
        if (zone->key.inputs == SK_KEY_USES_CLIENT) {
            continue;
        }
        if (request->refundable_charges == nullptr) {
            request->refundable_charges =
                ngx_array_create(request->r->pool, count, sizeof(charge_t));
        }
        charge_t *saved = request->refundable_charges == nullptr
                              ? nullptr
                              : ngx_array_push(request->refundable_charges);
        if (saved != nullptr) {
            *saved = charges[i];
        }
    }
}

static void
reject_or_suspend(sk_request_t *request, const charge_t *charge, int64_t wait_ns)
{
    if (wait_ns == SK_LEASE_NEEDED) {
        sk_log_debug(request, "waiting for a lease of tokens");
        sk_lease_await(request, charge->limit, charge->bucket, charge->key);
        return;
    }
    if (request->refundable_charges != nullptr) {
        refund_charges(request->refundable_charges->elts, request->refundable_charges->nelts);
    }
    request->limit_status = "rejected";
    log_refusal(request, charge->limit);
    sk_response_send_retry_after(request, SK_RATE_LIMITED, wait_ns / 1000000 + 1);
}

/* Another process may have consumed a token since the peek; earlier charges are then refunded. */
static bool
consume_tokens(sk_request_t *request, const charge_t *charges, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const charge_t *charge = &charges[i];
        int64_t wait_ns = (charge->is_leased ? sk_lease_consume : sk_bucket_consume)(
            charge->bucket, charge->rate, request->clock_ns);

        if (wait_ns != 0 && !charge->limit->is_dry_run) {
            refund_charges(charges, i);
            reject_or_suspend(request, charge, wait_ns);
            return false;
        }
    }
    return true;
}

bool
sk_limits_admit_request(sk_request_t *request, size_t limit_count)
{
    bool needs_buyer = request->route->flags & SK_ROUTE_NEEDS_BUYER;
    const ngx_array_t *limits = request->conf->limits;
    charge_t charges[SK_LIMITS_MAX];
    size_t count = 0;

    if (request->next_limit_index >= limit_count) {
        return true;
    }
    for (size_t i = request->next_limit_index; i < limit_count; i++) {
        const sk_limit_t *limit = &((const sk_limit_t *) limits->elts)[i];
        if (!(limit->route_mask & 1U << request->route_index)) {
            continue;
        }
        /*
         * Without a buyer, all clients would share one bucket and get 429. The request is refused
         * instead, or resumes here once its key has been fetched.
         */
        const sk_limit_zone_t *zone = limit->shared->data;
        if (needs_buyer && (zone->key.inputs & SK_KEY_USES_BUYER) &&
            (request->common_refusal != SK_OK || sk_buyer_identify(request) != nullptr)) {
            limit_count = i;
            break;
        }
        charge_t *charge = &charges[count];
        *charge = prepare_charge(request, limit);
        int64_t wait_ns = (charge->is_leased ? sk_lease_peek : sk_bucket_peek)(
            charge->bucket, charge->rate, request->clock_ns);

        if (wait_ns == 0) {
            count++;
        } else if (wait_ns != SK_LEASE_NEEDED && limit->is_dry_run) {
            record_dry_run(request, limit);
        } else {
            reject_or_suspend(request, charge, wait_ns);
            return false;
        }
    }
    if (count > 0 && request->limit_status == nullptr) {
        request->limit_status = "passed";
    }
    if (!consume_tokens(request, charges, count)) {
        return false;
    }
    request->next_limit_index = limit_count;
    if (limit_count < limits->nelts) {
        save_refundable_charges(request, charges, count);
    }
    return true;
}
