/* Applies a sale's --eligible and --early-access conditions to the buyer's JWT, without I/O. */
#ifndef SK_MODULE_ADMISSION_ELIGIBILITY_H
#define SK_MODULE_ADMISSION_ELIGIBILITY_H

#include "module/http/context.h"

/*
 * Sets `request->has_early_access`. Returns false, after sending 403, if the buyer is not eligible.
 * A buyer who was not identified by a JWT has no claims.
 */
[[nodiscard]] bool sk_eligibility_admit_request(sk_request_t *request, const sk_sale_t *sale);

#endif
