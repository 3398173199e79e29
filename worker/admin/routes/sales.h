/* The routes that list, create and change sales. */
#ifndef SK_WORKER_ADMIN_ROUTES_SALES_H
#define SK_WORKER_ADMIN_ROUTES_SALES_H

#include "worker/admin/request.h"

sk_admin_handler_f sk_admin_list_sales;
sk_admin_handler_f sk_admin_create_sale;
sk_admin_handler_f sk_admin_get_sale;
sk_admin_handler_f sk_admin_update_sale;
sk_admin_handler_f sk_admin_pause_sale;
sk_admin_handler_f sk_admin_resume_sale;
sk_admin_handler_f sk_admin_end_sale;
sk_admin_handler_f sk_admin_rebuild_sale;
sk_admin_handler_f sk_admin_draw_sale;

#endif
