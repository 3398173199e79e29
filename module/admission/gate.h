/* Returns the gate slots of buyers who cannot use them. */
#ifndef SK_MODULE_ADMISSION_GATE_H
#define SK_MODULE_ADMISSION_GATE_H

#include "module/backend/dispatch.h"

/*
 * Frees the slot of `purchase`'s buyer in the background if `outcome` is a refusal for stock or for
 * attempts. The buyer's token stays valid. If Redis is unavailable, the slot expires as usual.
 */
void sk_gate_release_if_refused(const sk_call_t *purchase, sk_outcome_e outcome);

#endif
