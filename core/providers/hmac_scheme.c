/* The authentication and the JSON responses of the HMAC providers. */
#include "core/providers/hmac_scheme.h"

#include "core/providers/signed_time.h"

const char *
sk_hmac_authenticate(const sk_hmac_state_t *state, const sk_provider_request_t *request,
                     const sk_text_t *parts, size_t part_count, sk_text_t signatures,
                     sk_text_t timestamp)
{
    if (!sk_keyring_verify(&state->keyring, parts, part_count, signatures)) {
        return "the signature is missing or wrong";
    }
    return sk_signed_time_check(request, timestamp, state->tolerance_ms);
}

void
sk_hmac_write_response(sk_outcome_e outcome, const char *detail, sk_provider_response_t *response)
{
    sk_text_t problem = sk_outcomes[outcome].problem;

    response->status = sk_outcomes[outcome].status;
    response->content_type =
        problem.data == nullptr ? "application/json" : "application/problem+json";
    if (problem.data == nullptr) {
        sk_buf_add_string(&response->body, outcome == SK_IGNORED ? "{\"result\":\"ignored\"}"
                                                                 : "{\"result\":\"received\"}");
    } else if (detail == nullptr) {
        sk_buf_add(&response->body, problem.data, problem.len);
    } else {
        sk_outcome_add_problem(&response->body, outcome, detail);
    }
}
