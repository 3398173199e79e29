/* Every outcome of a request, with its HTTP status and error code. */
#ifndef SK_CORE_MODEL_OUTCOME_H
#define SK_CORE_MODEL_OUTCOME_H

#include "core/base/buffer.h"

typedef enum {
    SK_OK,
    SK_ACCEPTED,
    SK_ENTERED,
    SK_REPEAT,
    SK_IGNORED,
    SK_BAD_REQUEST,
    SK_UNAUTHORIZED,
    SK_BAD_TOKEN,
    SK_TOKEN_EXPIRED,
    SK_NOT_ELIGIBLE,
    SK_NOT_FOUND,
    SK_NO_SUCH_SALE,
    SK_NO_ORDER,
    SK_METHOD_NOT_ALLOWED,
    SK_NOT_STARTED,
    SK_ENDED,
    SK_PAUSED,
    SK_GATE_FULL,
    SK_ALL_HELD,
    SK_SOLD_OUT,
    SK_NOT_ENOUGH_STOCK,
    SK_ATTEMPTS_EXHAUSTED,
    SK_LIMIT_REACHED,
    SK_PRICE_CHANGED,
    SK_NOT_CANCELLABLE,
    SK_NOT_PAYABLE,
    SK_TOO_LARGE,
    SK_RATE_LIMITED,
    SK_BUSY,
    SK_UNAVAILABLE,
    SK_OUTCOME_COUNT
} sk_outcome_e;

typedef struct {
    unsigned status;
    const char *code;       /* also the value of $seckill_result */
    unsigned retry_after_s; /* minimum before jitter; zero if a retry cannot succeed */
    sk_text_t problem;      /* the problem document, ready to send; absent for a success */
} sk_outcome_t;

extern const sk_outcome_t sk_outcomes[SK_OUTCOME_COUNT];

/* Appends the outcome's problem document, with `detail` in it. */
void sk_outcome_add_problem(sk_buf_t *out, sk_outcome_e outcome, const char *detail);

/* Appends the problem document of SK_NOT_ENOUGH_STOCK, with the member `item`. */
void sk_outcome_add_stock_problem(sk_buf_t *out, const char *item);

/* Returns Retry-After in seconds: at least `wait_ms`, plus jitter derived from `random`. */
int64_t sk_outcome_get_retry_after(sk_outcome_e outcome, int64_t wait_ms, uint32_t random);

#endif
