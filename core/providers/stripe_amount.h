/* Converts between ISO 4217 minor units and Stripe's, which differ for ISK, UGX and MGA. */
#ifndef SK_CORE_PROVIDERS_STRIPE_AMOUNT_H
#define SK_CORE_PROVIDERS_STRIPE_AMOUNT_H

#include <stdint.h>

/* Rounds down, and saturates at SK_AMOUNT_MAX. `currency` is in upper case. */
int64_t sk_stripe_amount_to_minor_units(int64_t stripe_amount, const char *currency);

/* Returns SK_AMOUNT_UNKNOWN if Stripe's unit cannot express the amount exactly. */
int64_t sk_stripe_amount_from_minor_units(int64_t minor_units, const char *currency);

#endif
