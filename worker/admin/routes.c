#include "worker/admin/routes.h"

#include "core/base/text.h"
#include "worker/admin/routes/erasures.h"
#include "worker/admin/routes/keys.h"
#include "worker/admin/routes/orders.h"
#include "worker/admin/routes/payments.h"
#include "worker/admin/routes/sale_reports.h"
#include "worker/admin/routes/sales.h"
#include "worker/admin/routes/settings.h"
#include "worker/admin/routes/webhooks.h"

#define PAGE_QUERY "limit", "cursor"

static const sk_admin_route_t routes[] = {
    {"GET", "sales", .handler = sk_admin_list_sales, .query_names = {PAGE_QUERY}},
    {"POST", "sales", .handler = sk_admin_create_sale, .flags = SK_ROUTE_SLOW},
    {"GET", "sales/*", .handler = sk_admin_get_sale},
    {"PATCH", "sales/*", .handler = sk_admin_update_sale, .flags = SK_ROUTE_SLOW},
    {"DELETE", "sales/*", .handler = sk_admin_delete_sale, .flags = SK_ROUTE_SLOW},
    {"POST", "sales/*/anonymize", .handler = sk_admin_anonymize_sale, .flags = SK_ROUTE_SLOW},
    {"POST", "sales/*/pause", .handler = sk_admin_pause_sale},
    {"POST", "sales/*/resume", .handler = sk_admin_resume_sale},
    {"POST", "sales/*/end", .handler = sk_admin_end_sale},
    {"POST", "sales/*/rebuild", .handler = sk_admin_rebuild_sale, .flags = SK_ROUTE_SLOW},
    {"POST", "sales/*/draw", .handler = sk_admin_draw_sale, .flags = SK_ROUTE_SLOW},
    {"GET", "sales/*/draw-report", .handler = sk_admin_get_draw_report, .flags = SK_ROUTE_SLOW},
    {"GET", "sales/*/report", .handler = sk_admin_get_report, .flags = SK_ROUTE_SLOW},
    {"GET", "sales/*/audit", .handler = sk_admin_audit_sale, .flags = SK_ROUTE_SLOW},
    {"GET", "sales/*/events", .handler = sk_admin_list_events,
     .query_names = {PAGE_QUERY, "after"}},
    {"GET", "orders", .handler = sk_admin_list_orders,
     .query_names = {PAGE_QUERY, "sale", "buyer", "state"}},
    {"GET", "orders/*", .handler = sk_admin_get_order},
    {"POST", "orders/*/cancel", .handler = sk_admin_cancel_order, .flags = SK_ROUTE_SLOW},
    {"POST", "orders/*/pay", .handler = sk_admin_pay_order, .flags = SK_ROUTE_SLOW},
    {"POST", "buyers/erase", .handler = sk_admin_erase_buyer,
     .flags = SK_ROUTE_SLOW | SK_ROUTE_PRIVATE_BODY},
    {"GET", "payments", .handler = sk_admin_list_payments,
     .query_names = {PAGE_QUERY, "sale", "status"}},
    {"POST", "payments/*/+/dismiss", .handler = sk_admin_dismiss_payment, .flags = SK_ROUTE_SLOW},
    {"GET", "webhooks", .handler = sk_admin_list_webhooks, .query_names = {PAGE_QUERY}},
    {"POST", "webhooks", .handler = sk_admin_create_webhook, .flags = SK_ROUTE_PRIVATE_BODY},
    {"GET", "webhooks/*", .handler = sk_admin_get_webhook},
    {"DELETE", "webhooks/*", .handler = sk_admin_delete_webhook},
    {"POST", "webhooks/*/replay", .handler = sk_admin_replay_webhook},
    {"GET", "settings", .handler = sk_admin_list_settings, .query_names = {"sale"}},
    {"GET", "key", .handler = sk_admin_get_key},
    {"GET", "changes", .handler = sk_admin_list_changes, .query_names = {PAGE_QUERY}},
};

static bool
match_pattern(const char *pattern, sk_admin_request_t *request)
{
    const char *path = request->path;
    size_t parameter_count = 0;

    for (; *pattern != '\0'; pattern++) {
        if (*pattern != '*' && *pattern != '+') {
            if (*path++ != *pattern) {
                return false;
            }
            continue;
        }
        size_t len = *pattern == '*' ? strcspn(path, "/") : strlen(path);
        size_t suffix_len = *pattern == '*' ? 0 : strlen(pattern + 1);
        if (len <= suffix_len ||
            !sk_text_copy_plain(request->parameters[parameter_count++], SK_ADMIN_PATH_MAX,
                                (sk_text_t){path, len - suffix_len})) {
            return false;
        }
        path += len - suffix_len;
    }
    return *path == '\0';
}

const sk_admin_route_t *
sk_admin_find_route(sk_admin_request_t *request, sk_buf_t *allow)
{
    const char *method = strcmp(request->method, "HEAD") == 0 ? "GET" : request->method;

    for (size_t i = 0; i < SK_COUNT(routes); i++) {
        if (!match_pattern(routes[i].pattern, request)) {
            continue;
        }
        if (strcmp(routes[i].method, method) == 0) {
            return &routes[i];
        }
        sk_buf_printf(allow, "%s%s", allow->len > 0 ? ", " : "", routes[i].method);
    }
    return nullptr;
}
