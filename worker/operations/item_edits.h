/* Changes to one item's name, limit and group. Invalid input is reported through sk_fail. */
#ifndef SK_WORKER_OPERATIONS_ITEM_EDITS_H
#define SK_WORKER_OPERATIONS_ITEM_EDITS_H

#include "worker/operations/sale_settings.h"

[[nodiscard]] bool sk_item_set_name(sk_item_t *item, sk_text_t name);

/* `text` is a count, or "none". */
[[nodiscard]] bool sk_item_set_limit(sk_item_t *item, sk_text_t text);

/* Empty text is no group. */
[[nodiscard]] bool sk_item_set_group(sk_item_t *item, sk_text_t text);

/* A removal only lowers the stock to zero and sets `should_remove`; sk_update_sale finishes it. */
[[nodiscard]] bool sk_apply_item_edit(sk_sale_config_t *config, const sk_item_edit_t *edit);

#endif
