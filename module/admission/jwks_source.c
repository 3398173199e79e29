/* Schedules the fetches of a JWKS, and shares the last valid document between processes. */
#include "module/admission/jwks_source.h"

#include <stdatomic.h>

#include "clients/net/clock.h"
#include "core/auth/jwks.h"
#include "core/rate_limit/token_bucket.h"
#include "module/backend/dispatch.h"
#include "module/backend/jwks_executor.h"
#include "module/http/suspend.h"

constexpr int64_t FIRST_FETCH_RETRY_MS = 1000;
constexpr int64_t RETRY_MS = 10'000;
constexpr int POLL_INTERVAL_MS = 20;
/* Anyone can invent a "kid", so the fetches that those cause are limited. */
constexpr int UNKNOWN_KEY_FETCH_INTERVAL_S = 10;
constexpr int UNKNOWN_KEY_FETCH_BURST = 2;

/* Times are monotonic. The document is a seqlock, as in shared/zone.h. */
typedef struct {
    _Atomic int64_t due_at_ms;
    _Atomic int64_t requested_at_ns; /* of the latest fetch for an unknown key */
    _Atomic int64_t started_at_ns;   /* of the latest fetch */
    _Atomic int64_t completed_ns;    /* the start of the latest fetch that has ended */
    sk_bucket_t unknown_key_fetches;

    _Atomic uint64_t version;
    _Atomic size_t document_len;
    char document[SK_JWKS_SIZE_MAX];
} shared_jwks_t;

static ngx_int_t
init_zone(ngx_shm_zone_t *zone, void *previous_data)
{
    zone->data = previous_data != nullptr
                     ? previous_data
                     : ngx_slab_alloc((ngx_slab_pool_t *) zone->shm.addr, sizeof(shared_jwks_t));
    if (zone->data == nullptr) {
        return NGX_ERROR;
    }
    /* A reload fetches at once, which is how an operator drops a revoked key. */
    ((shared_jwks_t *) zone->data)->due_at_ms = 0;
    return NGX_OK;
}

char *
sk_jwks_register_source(ngx_conf_t *cf, sk_jwks_source_t *source, sk_jwt_t *jwt)
{
    static const char prefix[] = "seckill:jwks:";
    sk_main_conf_t *main_conf = ngx_http_conf_get_module_main_conf(cf, ngx_http_seckill_module);
    ngx_str_t name = {.data = ngx_pnalloc(cf->pool, sizeof(prefix) + source->url.len)};

    if (name.data == nullptr) {
        return NGX_CONF_ERROR;
    }
    name.len = (size_t) (ngx_sprintf(name.data, "%s%V", prefix, &source->url) - name.data);
    source->zone = ngx_shared_memory_add(cf, &name, sizeof(shared_jwks_t) + 8 * ngx_pagesize,
                                         &ngx_http_seckill_module);
    if (source->zone == nullptr) {
        return NGX_CONF_ERROR;
    }
    source->zone->init = init_zone;
    source->jwt = jwt;
    source->next = main_conf->jwks_sources;
    main_conf->jwks_sources = source;
    return NGX_CONF_OK;
}

bool
sk_jwks_sync(sk_jwks_source_t *source)
{
    const shared_jwks_t *shared = source->zone->data;
    uint64_t version = shared->version;
    sk_buf_t copy = {};

    if (version == source->loaded_version || version % 2 == 1) {
        return false;
    }
    sk_buf_add(&copy, shared->document, shared->document_len);
    atomic_thread_fence(memory_order_acquire);
    bool is_loaded = !copy.failed && shared->version == version &&
                     sk_jwt_replace_keys(source->jwt, sk_buf_get_text(&copy)) == nullptr;
    if (is_loaded) {
        source->loaded_version = version;
    }
    sk_buf_free(&copy);
    return is_loaded;
}

/* Returns null, or the reason why the previous document stays. */
static const char *
store_document(const sk_jwks_source_t *source, sk_text_t document, int64_t started_at_ns)
{
    shared_jwks_t *shared = source->zone->data;
    ngx_shmtx_t *mutex = &((ngx_slab_pool_t *) source->zone->shm.addr)->mutex;
    sk_jwt_keys_t keys = {};
    const char *error = sk_jwks_parse(document, &keys);

    sk_jwt_keys_free(&keys);
    if (error != nullptr) {
        return error;
    }
    if (!ngx_shmtx_trylock(mutex)) {
        return "another process is storing its own response";
    }
    bool is_current = shared->version % 2 == 0 &&
                      sk_text_equals(document, (sk_text_t){shared->document, shared->document_len});
    if (!is_current && (started_at_ns > shared->completed_ns || shared->version == 0)) {
        shared->version |= 1;
        atomic_thread_fence(memory_order_release);
        ngx_memcpy(shared->document, document.data, document.len);
        shared->document_len = document.len;
        shared->version++;
    }
    ngx_shmtx_unlock(mutex);
    return nullptr;
}

static void
handle_fetch_result(sk_request_t *, sk_call_t *call, sk_outcome_e outcome)
{
    const sk_jwks_source_t *source = call->callback_data;
    const sk_jwks_job_t *job = (const sk_jwks_job_t *) call->job;
    shared_jwks_t *shared = source->zone->data;
    int64_t delay_ms = (int64_t) source->refresh_ms;
    const char *error = "the request timed out";

    if (outcome == SK_OK) {
        error = job->error[0] != '\0' ? job->error
                                      : store_document(source, sk_buf_get_text(&job->base.payload),
                                                       job->started_at_ns);
    }
    if (error != nullptr) {
        bool has_keys = shared->version > 0;
        delay_ms = has_keys ? ngx_min(delay_ms, RETRY_MS) : FIRST_FETCH_RETRY_MS;
        ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, 0, "seckill: cannot use jwks=%V: %s; %s",
                      &source->url, error,
                      has_keys ? "the previous keys stay in use" : "buyers get 503 until it works");
    }
    shared->due_at_ms = sk_get_monotonic_ms() + delay_ms;
    if (job->started_at_ns > shared->completed_ns) {
        shared->completed_ns = job->started_at_ns;
    }
}

static void
start_fetch_if_due(sk_jwks_source_t *source, int64_t now_ms)
{
    shared_jwks_t *shared = source->zone->data;
    int64_t previous_start_ns = shared->started_at_ns;
    int64_t now_ns = sk_clock_get_ns(CLOCK_MONOTONIC);
    /* The time limit covers a process that died during its fetch. */
    bool is_running = previous_start_ns > shared->completed_ns &&
                      now_ms - previous_start_ns / 1000000 < SK_DEADLINE_MS;

    if (is_running ||
        (now_ms < shared->due_at_ms && shared->requested_at_ns <= shared->completed_ns) ||
        !atomic_compare_exchange_strong(&shared->started_at_ns, &previous_start_ns, now_ns)) {
        return;
    }
    sk_call_t *call = sk_call_create(SK_JOB_JWKS_FETCH, handle_fetch_result);
    if (call != nullptr) {
        sk_jwks_job_t *job = (sk_jwks_job_t *) call->job;
        job->url = (const char *) source->url.data;
        job->ca_file = (const char *) source->ca_file.data;
        job->started_at_ns = now_ns;
        call->callback_data = source;
        sk_call_submit(call);
    }
}

void
sk_jwks_handle_tick(int64_t now_ms)
{
    const sk_main_conf_t *conf =
        ngx_http_cycle_get_module_main_conf(ngx_cycle, ngx_http_seckill_module);

    for (sk_jwks_source_t *source = conf->jwks_sources; source != nullptr && !ngx_exiting;
         source = source->next) {
        start_fetch_if_due(source, now_ms);
    }
}

/* Returns true if a fetch for an unknown key is pending, and requests one if the rate allows. */
static bool
request_fetch(shared_jwks_t *shared, int64_t now_ns)
{
    sk_rate_t rate;

    if (shared->requested_at_ns > shared->completed_ns) {
        return true;
    }
    if (!sk_rate_init(1, UNKNOWN_KEY_FETCH_INTERVAL_S, UNKNOWN_KEY_FETCH_BURST, &rate) ||
        sk_bucket_consume(&shared->unknown_key_fetches, rate, now_ns) != 0) {
        return false;
    }
    shared->requested_at_ns = now_ns;
    return true;
}

bool
sk_jwks_await_refresh(sk_jwks_source_t *source, sk_request_t *request)
{
    shared_jwks_t *shared = source->zone->data;
    /* Read before the keys, which a fetch stores before it counts as completed. */
    bool is_fresh = shared->completed_ns >= request->started_at_ns;

    if (request->clock_ns - request->started_at_ns >= SK_DEADLINE_MS * INT64_C(1000000) ||
        (!sk_jwks_sync(source) && (is_fresh || !request_fetch(shared, request->clock_ns)))) {
        return false;
    }
    sk_request_suspend_with_timer(request, POLL_INTERVAL_MS, request->admit);
    return true;
}
