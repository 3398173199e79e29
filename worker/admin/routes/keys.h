/* The routes about the caller's key, and the changes made with every key. */
#ifndef SK_WORKER_ADMIN_ROUTES_KEYS_H
#define SK_WORKER_ADMIN_ROUTES_KEYS_H

#include "worker/admin/request.h"

sk_admin_handler_f sk_admin_get_key;
sk_admin_handler_f sk_admin_list_changes;

#endif
