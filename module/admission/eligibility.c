/* A sale without conditions costs no second pass over the JWT. */
#include "module/admission/eligibility.h"

#include "core/auth/jwt.h"
#include "module/http/response.h"

bool
sk_eligibility_admit_request(sk_request_t *request, const sk_sale_t *sale)
{
    sk_text_t jwt = request->verified_jwt;

    if (sale->eligible[0] != '\0' && !sk_jwt_has_claim(jwt, sale->eligible)) {
        sk_response_send_problem(request, SK_NOT_ELIGIBLE,
                                 jwt.data != nullptr
                                     ? nullptr
                                     : "this sale requires a JWT claim, but \"seckill_buyer\" "
                                       "takes the buyer from a variable");
        return false;
    }
    request->has_early_access =
        sale->early_access[0] != '\0' && sk_jwt_has_claim(jwt, sale->early_access);
    return true;
}
