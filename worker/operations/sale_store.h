/* The steps that creating and changing a sale share. Adapters do not call these. */
#ifndef SK_WORKER_OPERATIONS_SALE_STORE_H
#define SK_WORKER_OPERATIONS_SALE_STORE_H

#include "worker/operations/sale_details.h"

/*
 * Inserts the sale and its items, in the caller's transaction. Sets `sale` to its number, or to
 * zero if the name is in use. Reports failure through sk_fail.
 */
[[nodiscard]] bool sk_store_new_sale(sk_db_t *db, const sk_sale_config_t *config, uint32_t *sale);

/*
 * Updates the settings and items of a sale that the caller has locked. A lower stock is only
 * recorded, for the next barrier to apply. Reports failure through sk_fail.
 */
[[nodiscard]] bool sk_store_sale_changes(sk_db_t *db, const sk_sale_config_t *config);

/* Checks that `count` more sales can be live, and keeps that true until the transaction ends. */
[[nodiscard]] bool sk_reserve_live_sales(sk_operation_t *operation, size_t count);

/* The same for `count` more items in the live sales. */
[[nodiscard]] bool sk_reserve_live_items(sk_operation_t *operation, size_t count);

/* Runs sk_rebuild_finish, with progress reports. Reports failure through sk_fail. */
[[nodiscard]] bool sk_finish_builds(sk_operation_t *operation, const uint32_t *sales, size_t count);

/* Waits until every nginx has had time to see a committed change, and loads these sales. */
[[nodiscard]] bool sk_load_changed_sales(sk_operation_t *operation, const uint32_t *sales,
                                         size_t count, sk_sale_details_t *results);

#endif
