/* The routes that report on one sale. */
#ifndef SK_WORKER_ADMIN_ROUTES_SALE_REPORTS_H
#define SK_WORKER_ADMIN_ROUTES_SALE_REPORTS_H

#include "worker/admin/request.h"

sk_admin_handler_f sk_admin_get_report;
sk_admin_handler_f sk_admin_audit_sale;
sk_admin_handler_f sk_admin_list_events;
sk_admin_handler_f sk_admin_get_draw_report;

#endif
