/* Validates an adapter's input and applies it to a sale's configuration. No I/O. */
#ifndef SK_WORKER_OPERATIONS_SALE_CONFIG_H
#define SK_WORKER_OPERATIONS_SALE_CONFIG_H

#include "worker/operations/error.h"
#include "worker/operations/sale_settings.h"

/* The JSON key of a sale's name, which is not a setting. */
#define SK_SALE_NAME_KEY "sale"

/* Input is borrowed text, and absent where no value was given. */
typedef struct {
    sk_text_t name;
    sk_text_t stock;
    sk_text_t price;
    sk_text_t limit;
    sk_text_t group;
    const char *new_item_error; /* if not null, the reason to reject a name that the sale lacks */
} sk_item_input_t;

typedef struct {
    sk_text_t values[SK_SETTINGS_MAX]; /* indexed like sk_sale_settings */
    sk_item_input_t items[SK_ITEMS_MAX];
    size_t item_count;
    const sk_item_edit_t *item_edits; /* applied after the same setting's element of `values` */
    size_t item_edit_count;
} sk_sale_input_t;

/* Returns the input for the setting with this JSON key, which must exist. */
sk_text_t sk_sale_input_get_value(const sk_sale_input_t *input, const char *key);

/*
 * Builds a new sale's configuration from the defaults and `input`. `now_ms` is the value of "now".
 * Every error is SK_ERROR_INVALID_INPUT, with a field.
 */
[[nodiscard]] bool sk_sale_config_create(sk_sale_config_t *config, sk_text_t name,
                                         const sk_sale_input_t *input, int64_t now_ms,
                                         sk_error_t *error);

/* The same for an existing sale: changes only what `input` gives. Discard `config` on failure. */
[[nodiscard]] bool sk_sale_config_update(sk_sale_config_t *config, const sk_sale_input_t *input,
                                         int64_t now_ms, sk_error_t *error);

#endif
