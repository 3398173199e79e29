/* Keeps nginx from publishing to a virtual host of another deployment than its Redis's. */
#ifndef SK_MODULE_BACKEND_DEPLOYMENT_CHECK_H
#define SK_MODULE_BACKEND_DEPLOYMENT_CHECK_H

#include "clients/amqp/client.h"

/* Sets the deployment id that Redis has, or zero for none. Any thread may call it. */
void sk_deployment_set_expected_id(uint64_t id);

/*
 * Fails if the virtual host has another id, or the broker fails; sk_amqp_get_error() has the cause.
 * `amqp` must be connected. `checked_id` caches a success; set it to zero to check again.
 */
[[nodiscard]] bool sk_deployment_check_virtual_host(sk_amqp_t *amqp, uint64_t *checked_id);

#endif
