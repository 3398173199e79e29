#include "module/backend/deployment_check.h"

#include <inttypes.h>
#include <stdio.h>

#include "clients/amqp/deployment_exchange.h"
#include "core/protocol/keys.h"

static _Atomic uint64_t expected_id;

void
sk_deployment_set_expected_id(uint64_t id)
{
    expected_id = id;
}

/* Declares passively first, because only a worker or a command may give a virtual host its id. */
static bool
compare_ids(sk_amqp_t *amqp, uint64_t id)
{
    char id_text[SK_DEPLOYMENT_ID_LEN + 1];
    char error[256];

    snprintf(id_text, sizeof(id_text), "%016" PRIx64, id);
    if (sk_amqp_declare_deployment(amqp, id_text, true) &&
        sk_amqp_declare_deployment(amqp, id_text, false)) {
        return true;
    }
    sk_text_t foreign_id = sk_amqp_get_foreign_deployment(amqp);
    if (foreign_id.data != nullptr) {
        snprintf(error, sizeof(error),
                 "\"seckill_amqp\" belongs to deployment %.*s, but \"seckill_redis\" belongs to "
                 "deployment %s",
                 (int) foreign_id.len, foreign_id.data, id_text);
        sk_amqp_disconnect(amqp, error);
        return false;
    }
    /* The virtual host has no id yet, or this user may publish but not declare. */
    int reply_code = sk_amqp_get_reply_code(amqp);
    if (reply_code != AMQP_NOT_FOUND && reply_code != AMQP_ACCESS_REFUSED) {
        return false;
    }
    sk_amqp_reset_backoff(amqp);
    return sk_amqp_ensure_connected(amqp);
}

bool
sk_deployment_check_virtual_host(sk_amqp_t *amqp, uint64_t *checked_id)
{
    uint64_t id = expected_id;

    if (id != 0 && id != *checked_id && !compare_ids(amqp, id)) {
        return false;
    }
    *checked_id = id;
    return true;
}
