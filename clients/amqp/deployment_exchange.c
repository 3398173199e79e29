#include "clients/amqp/deployment_exchange.h"

#include <stdio.h>
#include <string.h>

#include "core/protocol/keys.h"

#define ID_PREFIX SK_DEPLOYMENT_EXCHANGE "."
#define CURRENT_ID_PREFIX "current is '" ID_PREFIX

bool
sk_amqp_declare_deployment(sk_amqp_t *amqp, const char *id, bool is_passive)
{
    char name[sizeof(ID_PREFIX) + SK_DEPLOYMENT_ID_LEN];

    snprintf(name, sizeof(name), ID_PREFIX "%s", id);
    amqp_table_entry_t argument = {
        amqp_cstring_bytes("alternate-exchange"),
        {.kind = AMQP_FIELD_KIND_UTF8, .value.bytes = amqp_cstring_bytes(name)}};
    amqp_exchange_declare(sk_amqp_get_connection(amqp), SK_AMQP_CHANNEL,
                          amqp_cstring_bytes(SK_DEPLOYMENT_EXCHANGE), amqp_cstring_bytes("fanout"),
                          is_passive, true, false, false, (amqp_table_t){1, &argument});
    if (!sk_amqp_check_rpc(amqp, "declaring " SK_DEPLOYMENT_EXCHANGE)) {
        return false;
    }
    amqp_maybe_release_buffers(sk_amqp_get_connection(amqp));
    return true;
}

sk_text_t
sk_amqp_get_foreign_deployment(const sk_amqp_t *amqp)
{
    const char *error = sk_amqp_get_error(amqp);

    if (strstr(error, "inequivalent arg") == nullptr) {
        return (sk_text_t){};
    }
    /* The broker truncates its error, so a long virtual host name can displace the id. */
    const char *current = strstr(error, CURRENT_ID_PREFIX);
    const char *id = current == nullptr ? "?" : current + strlen(CURRENT_ID_PREFIX);
    return (sk_text_t){id, strcspn(id, "'")};
}
