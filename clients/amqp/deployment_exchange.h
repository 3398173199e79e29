/*
 * The deployment id of a virtual host. AMQP has no key-value store, but the broker refuses to
 * declare an exchange again with another alternate-exchange, and its error quotes the current one.
 */
#ifndef SK_CLIENTS_AMQP_DEPLOYMENT_EXCHANGE_H
#define SK_CLIENTS_AMQP_DEPLOYMENT_EXCHANGE_H

#include "clients/amqp/client.h"

/* Nothing is published to this exchange. */
#define SK_DEPLOYMENT_EXCHANGE "seckill.deployment"

/*
 * Sets the id if the virtual host has none, and fails if it has another. With `is_passive`, only
 * checks that it has some id. `amqp` must be connected, and a failure disconnects it.
 */
[[nodiscard]] bool sk_amqp_declare_deployment(sk_amqp_t *amqp, const char *id, bool is_passive);

/* The virtual host's id, if that is why the declaration failed; otherwise absent. */
sk_text_t sk_amqp_get_foreign_deployment(const sk_amqp_t *amqp);

#endif
