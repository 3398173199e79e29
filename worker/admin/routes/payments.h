/* The routes that list, record and dismiss payments. */
#ifndef SK_WORKER_ADMIN_ROUTES_PAYMENTS_H
#define SK_WORKER_ADMIN_ROUTES_PAYMENTS_H

#include "worker/admin/request.h"

sk_admin_handler_f sk_admin_list_payments;
sk_admin_handler_f sk_admin_pay_order;
sk_admin_handler_f sk_admin_dismiss_payment;

#endif
