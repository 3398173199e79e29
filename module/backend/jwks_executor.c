/* One HTTP GET for each job, through libcurl. */
#include "module/backend/jwks_executor.h"

#include <curl/curl.h>
#include <stdio.h>

#include "clients/net/clock.h"

/* A transfer ends this long before its job's deadline, so that its error can be reported. */
constexpr int64_t DEADLINE_MARGIN_MS = 200;

static_assert(SK_ERROR_SIZE >= CURL_ERROR_SIZE);

static size_t
append_to_body(char *data, size_t, size_t len, void *user_data)
{
    sk_buf_t *body = user_data;

    body->failed |= len > SK_JWKS_SIZE_MAX - body->len;
    if (!body->failed) {
        sk_buf_add(body, data, len);
    }
    return body->failed ? 0 : len;
}

static CURLcode
perform_request(CURL *curl, sk_jwks_job_t *job, long timeout_ms)
{
    curl_easy_setopt(curl, CURLOPT_URL, job->url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "seckill");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, timeout_ms);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, job->error);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append_to_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &job->base.payload);
    if (job->ca_file != nullptr) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, job->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, (const char *) nullptr);
    }
    return curl_easy_perform(curl);
}

static void
fetch_document(sk_jwks_job_t *job)
{
    int64_t timeout_ms = job->base.deadline_ms - DEADLINE_MARGIN_MS - sk_get_monotonic_ms();
    CURL *curl = timeout_ms > 0 ? curl_easy_init() : nullptr;
    long status = 0;

    if (curl == nullptr) {
        return;
    }
    CURLcode code = perform_request(curl, job, timeout_ms);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);

    job->base.outcome = SK_OK;
    if (job->base.payload.failed) {
        snprintf(job->error, sizeof(job->error), "the response is over %zu KB",
                 SK_JWKS_SIZE_MAX / 1024);
    } else if (code == CURLE_OK && status == 200) {
        job->error[0] = '\0';
    } else if (code == CURLE_OK) {
        snprintf(job->error, sizeof(job->error),
                 "the HTTP status is %ld, not 200; redirects are not followed", status);
    } else if (job->error[0] == '\0') {
        snprintf(job->error, sizeof(job->error), "%s", curl_easy_strerror(code));
    }
}

static void
run_jwks_batch(sk_executor_t *executor, sk_job_queue_t *jobs)
{
    sk_job_queue_t completed_jobs = {};
    sk_job_t *job = sk_job_queue_pop(jobs);

    fetch_document((sk_jwks_job_t *) job);
    sk_job_queue_push(&completed_jobs, job);
    sk_executor_complete_jobs(executor, &completed_jobs);
}

const sk_executor_type_t sk_jwks_executor_type = {.activity = "fetching keys",
                                                  .run_batch = run_jwks_batch};
