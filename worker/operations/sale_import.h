/* Parses the JSON form of new sales. No I/O. */
#ifndef SK_WORKER_OPERATIONS_SALE_IMPORT_H
#define SK_WORKER_OPERATIONS_SALE_IMPORT_H

#include "core/base/list.h"
#include "worker/operations/sale_config.h"

typedef SK_LIST(sk_sale_config_t) sk_sale_configs_t;

/*
 * Parses and validates an array of 1 to SK_SALES_MAX sales, with an optional byte-order mark, and
 * appends them to the empty list `configs`, which the caller frees in either case. An error's
 * message is complete: it starts with the line and column, and names the field.
 */
[[nodiscard]] bool sk_parse_sales_json(sk_text_t document, int64_t now_ms,
                                       sk_sale_configs_t *configs, sk_error_t *error);

/* `name` is absent if the object has none. Both arguments are valid only during the call. */
typedef bool sk_sale_input_f(void *context, sk_text_t name, const sk_sale_input_t *input);

/* Parses one sale's object, without validating its values, and returns what `on_input` does. */
[[nodiscard]] bool sk_parse_sale_json(sk_text_t document, sk_sale_input_f *on_input, void *context,
                                      sk_error_t *error);

#endif
