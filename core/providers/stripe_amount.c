/* Stripe's currency exponents. */
#include "core/providers/stripe_amount.h"

#include "core/model/notification.h"

constexpr int SCALE = 100;

/* Returns 1 if Stripe has two more decimals than ISO 4217, -1 if two fewer, and otherwise 0. */
static int
compare_decimals(const char *currency)
{
    return (strcmp(currency, "ISK") == 0 || strcmp(currency, "UGX") == 0) -
           (strcmp(currency, "MGA") == 0);
}

static int64_t
scale_amount(int64_t amount, int direction)
{
    if (amount == SK_AMOUNT_UNKNOWN || direction == 0) {
        return amount;
    }
    if (direction > 0) {
        return amount <= SK_AMOUNT_MAX / SCALE ? amount * SCALE : SK_AMOUNT_MAX;
    }
    return amount / SCALE;
}

int64_t
sk_stripe_amount_to_minor_units(int64_t stripe_amount, const char *currency)
{
    return scale_amount(stripe_amount, -compare_decimals(currency));
}

int64_t
sk_stripe_amount_from_minor_units(int64_t minor_units, const char *currency)
{
    int64_t stripe_amount = scale_amount(minor_units, compare_decimals(currency));

    return sk_stripe_amount_to_minor_units(stripe_amount, currency) == minor_units
               ? stripe_amount
               : SK_AMOUNT_UNKNOWN;
}
