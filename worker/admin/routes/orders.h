/* The routes that find and cancel orders. */
#ifndef SK_WORKER_ADMIN_ROUTES_ORDERS_H
#define SK_WORKER_ADMIN_ROUTES_ORDERS_H

#include "worker/admin/request.h"

sk_admin_handler_f sk_admin_list_orders;
sk_admin_handler_f sk_admin_get_order;
sk_admin_handler_f sk_admin_cancel_order;

#endif
