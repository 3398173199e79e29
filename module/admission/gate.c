/* Submits the jobs that free gate slots. No request waits for them. */
#include "module/admission/gate.h"

#include "module/sale_cache/sale_request.h"

void
sk_gate_release_if_refused(const sk_call_t *purchase, sk_outcome_e outcome)
{
    bool is_refused = outcome == SK_NOT_ENOUGH_STOCK || outcome == SK_ALL_HELD ||
                      outcome == SK_SOLD_OUT || outcome == SK_ATTEMPTS_EXHAUSTED ||
                      outcome == SK_LIMIT_REACHED;
    sk_call_t *call = is_refused && sk_sale_is_gated(purchase->job->sale)
                          ? sk_call_create(SK_JOB_GATE_RELEASE, nullptr)
                          : nullptr;

    if (call != nullptr) {
        sk_call_set_sale(call, purchase->cached_sale);
        ngx_memcpy(call->job->buyer, purchase->job->buyer, sizeof(call->job->buyer));
        sk_call_submit(call);
    }
}
