/* The descriptors of a sale's settings, from which a client can build a form. */
#ifndef SK_WORKER_ADMIN_ROUTES_SETTINGS_H
#define SK_WORKER_ADMIN_ROUTES_SETTINGS_H

#include "worker/admin/request.h"

sk_admin_handler_f sk_admin_list_settings;

#endif
