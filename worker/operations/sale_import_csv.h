/* Parses new sales from the CSV that a spreadsheet saves. No I/O. */
#ifndef SK_WORKER_OPERATIONS_SALE_IMPORT_CSV_H
#define SK_WORKER_OPERATIONS_SALE_IMPORT_CSV_H

#include "worker/operations/sale_import.h"

/*
 * Like sk_parse_sales_json, for a header of JSON keys and then one row for each item. An error's
 * message starts with the row's number, as a spreadsheet shows it.
 */
[[nodiscard]] bool sk_parse_sales_csv(sk_text_t document, int64_t now_ms,
                                      sk_sale_configs_t *configs, sk_error_t *error);

#endif
