/* The table of request outcomes. */
#include "core/model/outcome.h"

#include "core/base/json_write.h"

constexpr int JITTER_RANGE_S = 3;

#define TEXT(literal) {literal, sizeof(literal) - 1}
#define PROBLEM(status, title, code, retry_after_s)                                                \
    {status, code, retry_after_s,                                                                  \
     TEXT("{\"status\":" #status ",\"code\":\"" code "\",\"title\":\"" title "\"}")}

const sk_outcome_t sk_outcomes[SK_OUTCOME_COUNT] = {
    [SK_OK] = {.status = 200, .code = "ok"},
    [SK_ACCEPTED] = {.status = 202, .code = "accepted"},
    [SK_ENTERED] = {.status = 201, .code = "entered"},
    [SK_REPEAT] = {.status = 200, .code = "repeat"},
    [SK_IGNORED] = {.status = 200, .code = "ignored"},
    [SK_BAD_REQUEST] = PROBLEM(400, "Bad Request", "bad_request", 0),
    [SK_UNAUTHORIZED] = PROBLEM(401, "Unauthorized", "unauthorized", 0),
    [SK_BAD_TOKEN] = PROBLEM(403, "Forbidden", "bad_token", 0),
    [SK_TOKEN_EXPIRED] = PROBLEM(403, "Forbidden", "token_expired", 0),
    [SK_NOT_ELIGIBLE] = PROBLEM(403, "Forbidden", "not_eligible", 0),
    [SK_NOT_FOUND] = PROBLEM(404, "Not Found", "not_found", 0),
    [SK_NO_SUCH_SALE] = PROBLEM(404, "Not Found", "no_such_sale", 0),
    [SK_NO_ORDER] = PROBLEM(404, "Not Found", "no_order", 0),
    [SK_METHOD_NOT_ALLOWED] = PROBLEM(405, "Method Not Allowed", "method_not_allowed", 0),
    [SK_NOT_STARTED] = PROBLEM(409, "Conflict", "not_started", 1),
    [SK_ENDED] = PROBLEM(409, "Conflict", "ended", 0),
    [SK_PAUSED] = PROBLEM(409, "Conflict", "paused", 5),
    [SK_GATE_FULL] = PROBLEM(409, "Conflict", "gate_full", 3),
    [SK_ALL_HELD] = PROBLEM(409, "Conflict", "all_held", 3),
    [SK_SOLD_OUT] = PROBLEM(409, "Conflict", "sold_out", 0),
    [SK_NOT_ENOUGH_STOCK] = PROBLEM(409, "Conflict", "not_enough_stock", 0),
    [SK_ATTEMPTS_EXHAUSTED] = PROBLEM(409, "Conflict", "attempts_exhausted", 0),
    [SK_LIMIT_REACHED] = PROBLEM(409, "Conflict", "limit_reached", 0),
    [SK_PRICE_CHANGED] = PROBLEM(409, "Conflict", "price_changed", 0),
    [SK_NOT_CANCELLABLE] = PROBLEM(409, "Conflict", "not_cancellable", 0),
    [SK_NOT_PAYABLE] = PROBLEM(409, "Conflict", "not_payable", 0),
    [SK_TOO_LARGE] = PROBLEM(413, "Content Too Large", "too_large", 0),
    [SK_RATE_LIMITED] = PROBLEM(429, "Too Many Requests", "rate_limited", 1),
    [SK_BUSY] = PROBLEM(503, "Service Unavailable", "busy", 1),
    [SK_UNAVAILABLE] = PROBLEM(503, "Service Unavailable", "unavailable", 1),
};

static void
add_problem_with_member(sk_buf_t *out, sk_outcome_e outcome, const char *key, const char *value)
{
    sk_text_t problem = sk_outcomes[outcome].problem;

    sk_buf_add(out, problem.data, problem.len - 1);
    sk_buf_add_string(out, ",");
    sk_json_t json = sk_json_create_writer(out);
    sk_json_write_string(&json, key, value);
    sk_buf_add_string(out, "}");
}

void
sk_outcome_add_problem(sk_buf_t *out, sk_outcome_e outcome, const char *detail)
{
    add_problem_with_member(out, outcome, "detail", detail);
}

void
sk_outcome_add_stock_problem(sk_buf_t *out, const char *item)
{
    add_problem_with_member(out, SK_NOT_ENOUGH_STOCK, "item", item);
}

int64_t
sk_outcome_get_retry_after(sk_outcome_e outcome, int64_t wait_ms, uint32_t random)
{
    int64_t minimum_s = sk_outcomes[outcome].retry_after_s;
    int64_t wait_s = (wait_ms + 999) / 1000;

    return (wait_s > minimum_s ? wait_s : minimum_s) + random % JITTER_RANGE_S;
}
