/* Creates sales, all or none. */
#ifndef SK_WORKER_OPERATIONS_SALE_CREATE_H
#define SK_WORKER_OPERATIONS_SALE_CREATE_H

#include "worker/operations/sale_details.h"

typedef struct {
    const sk_sale_config_t *configs; /* from sk_sale_config_create or sk_parse_sales_json */
    size_t count;                    /* from 1 to SK_SALES_MAX */
    int64_t now_ms;                  /* the value of "now" in `configs` */
    bool is_dry_run;                 /* roll back instead of committing */
} sk_create_request_t;

/*
 * Returns once nginx can sell the sales, and fills in `count` elements of `results`. Needs no
 * worker. Needs Redis and RabbitMQ, except in a dry run. After SK_ERROR_PENDING the sales exist,
 * and a worker opens them.
 */
[[nodiscard]] bool sk_create_sales(sk_operation_t *operation, const sk_create_request_t *request,
                                   sk_sale_details_t *results);

#endif
