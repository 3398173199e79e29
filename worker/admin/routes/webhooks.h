/* The routes under `webhooks`. */
#ifndef SK_WORKER_ADMIN_ROUTES_WEBHOOKS_H
#define SK_WORKER_ADMIN_ROUTES_WEBHOOKS_H

#include "worker/admin/request.h"

sk_admin_handler_f sk_admin_list_webhooks;
sk_admin_handler_f sk_admin_create_webhook;
sk_admin_handler_f sk_admin_get_webhook;
sk_admin_handler_f sk_admin_delete_webhook;
sk_admin_handler_f sk_admin_replay_webhook;

#endif
