/*
 * A process has at most one lease in flight for a bucket, however many requests wait for it. The
 * call owns the lease.
 */
#include "module/admission/rate_limit_lease.h"

#include "clients/net/clock.h"
#include "module/backend/dispatch.h"
#include "module/backend/redis/lease.h"
#include "module/http/response.h"
#include "module/http/suspend.h"
#include "module/sale_cache/sale_cache.h"

/* How long limits keep to their local share after a lease has failed. */
constexpr int LOCAL_SHARE_MS = 1000;

typedef struct {
    ngx_rbtree_node_t node; /* keyed by the bucket's address */
    sk_bucket_t *bucket;
    ngx_queue_t waiters;
} lease_t;

static ngx_rbtree_t leases;
static ngx_rbtree_node_t sentinel;
static int64_t local_until_ms;

void
sk_leases_start(void)
{
    ngx_rbtree_init(&leases, &sentinel, ngx_rbtree_insert_value);
}

bool
sk_leases_are_available(int64_t now_ms)
{
    return now_ms >= local_until_ms && sk_sale_cache_is_redis_up(now_ms);
}

static lease_t *
find_lease(const sk_bucket_t *bucket)
{
    ngx_rbtree_node_t *node = leases.root;

    while (node != &sentinel && node->key != (uintptr_t) bucket) {
        node = (uintptr_t) bucket < node->key ? node->left : node->right;
    }
    return node == &sentinel ? nullptr : (lease_t *) node;
}

static void
handle_lease_result(sk_request_t *unused_request, sk_call_t *call, sk_outcome_e outcome)
{
    lease_t *lease = call->callback_data;
    const sk_lease_job_t *job = (const sk_lease_job_t *) call->job;

    if (outcome == SK_OK) {
        sk_lease_add(lease->bucket, job->requested_ns, job->granted_ns,
                     sk_clock_get_ns(CLOCK_MONOTONIC));
    } else {
        local_until_ms = sk_get_monotonic_ms() + LOCAL_SHARE_MS;
    }
    ngx_rbtree_delete(&leases, &lease->node);
    while (!ngx_queue_empty(&lease->waiters)) {
        sk_request_t *request = sk_request_from_queue_node(ngx_queue_head(&lease->waiters));
        sk_request_resume(request, request->admit);
    }
    free(lease);
}

static lease_t *
start_lease(const sk_request_t *request, const sk_limit_t *limit, sk_bucket_t *bucket,
            sk_text_t key)
{
    const sk_limit_zone_t *zone = limit->shared->data;
    lease_t *lease = malloc(sizeof(*lease));
    sk_call_t *call =
        lease == nullptr ? nullptr : sk_call_create(SK_JOB_LEASE, handle_lease_result);

    if (call == nullptr) {
        free(lease);
        return nullptr;
    }
    *lease = (lease_t){.node.key = (uintptr_t) bucket, .bucket = bucket};
    ngx_queue_init(&lease->waiters);
    ngx_rbtree_insert(&leases, &lease->node);

    sk_name_t name = sk_format_limit_key(sk_text_from_ngx_str(zone->name), key);
    sk_buf_add(&call->job->payload, name.text, name.len);
    call->callback_data = lease;
    sk_lease_job_t *job = (sk_lease_job_t *) call->job;
    job->now_ns = request->clock_ns + sk_sale_cache.header.clock_offset_ns;
    job->burst_ns = limit->rate.burst_ns;
    /* Excludes the fraction already leased, so that a lease ends on a whole token. */
    job->requested_ns = sk_rate_get_lease_ns(limit->rate, zone->node_count) -
                        bucket->leased_ns % limit->rate.token_ns;
    sk_call_submit(call);
    return lease;
}

void
sk_lease_await(sk_request_t *request, const sk_limit_t *limit, sk_bucket_t *bucket, sk_text_t key)
{
    bool is_before_deadline =
        request->clock_ns - request->started_at_ns < SK_DEADLINE_MS * INT64_C(1000000);
    lease_t *lease = is_before_deadline ? find_lease(bucket) : nullptr;

    if (lease == nullptr && is_before_deadline) {
        lease = start_lease(request, limit, bucket, key);
    }
    if (lease == nullptr) {
        sk_response_send_problem(request, SK_BUSY, nullptr);
    } else {
        sk_request_suspend_in_queue(request, &lease->waiters);
    }
}
