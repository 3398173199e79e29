/* The routes that delete a sale, or erase buyers' ids. */
#ifndef SK_WORKER_ADMIN_ROUTES_ERASURES_H
#define SK_WORKER_ADMIN_ROUTES_ERASURES_H

#include "worker/admin/request.h"

sk_admin_handler_f sk_admin_delete_sale;
sk_admin_handler_f sk_admin_anonymize_sale;
sk_admin_handler_f sk_admin_erase_buyer;

#endif
