/*
 * The descriptor table of a sale's settings. It drives flag parsing, JSON input, defaults,
 * validation, help, storage and output.
 *
 * To add a setting, add a member to sk_sale_config_t, a row to sk_sale_settings, and its column to
 * a migration, sales/insert.sql and, unless it is immutable, sales/update.sql.
 */
#ifndef SK_WORKER_OPERATIONS_SALE_SETTINGS_H
#define SK_WORKER_OPERATIONS_SALE_SETTINGS_H

#include "core/model/sale.h"
#include "worker/runtime/db.h"

constexpr int SK_SETTINGS_MAX = 48;

typedef struct {
    int64_t pay_within_ms;
    int64_t grace_ms;
    uint32_t test; /* 1 or 0: the sale can be deleted with its orders and payments */
    bool is_stock_given[SK_ITEMS_MAX]; /* the input set the item's stock */
    bool should_remove[SK_ITEMS_MAX];  /* the input removes the item, and has set its stock to 0 */
    sk_sale_t record; /* the settings that nginx reads, and the items; last, for partial copies */
} sk_sale_config_t;

typedef enum {
    /* Stored in a char array. */
    SK_SETTING_TEXT,
    SK_SETTING_CURRENCY,
    SK_SETTING_URL_TEMPLATE,
    SK_SETTING_CLAIM_CONDITION,

    /* Stored in a uint32_t or an int64_t. Times and durations are in milliseconds. */
    SK_SETTING_COUNT,
    SK_SETTING_BOOLEAN, /* 1 or 0; its flag takes no value */
    SK_SETTING_DURATION,
    SK_SETTING_TIME,
    SK_SETTING_SALE_TIME, /* a time, or +DURATION after the start */
    SK_SETTING_CHOICE,    /* an index into `choices`; its column has the text */

    /* Applied to the items, so these have no member or column. */
    SK_SETTING_PRICE,
    SK_SETTING_STOCK,
    SK_SETTING_ITEMS,

    /* Each value edits the item that it names, and the flag can be repeated. */
    SK_SETTING_ITEM_RENAME,
    SK_SETTING_ITEM_LIMIT,
    SK_SETTING_ITEM_GROUP,
    SK_SETTING_ITEM_REMOVAL
} sk_setting_type_e;

typedef struct {
    const char *flag; /* without the leading dashes */
    const char *key;  /* in JSON input, and in sk_error_t.field */
    sk_setting_type_e type;
    const char *column; /* of the table `sales`, and the key in JSON output; may be null */
    size_t offset;      /* of the member of sk_sale_config_t */
    size_t size;

    const char *default_value;  /* parsed like input; may be null */
    const char *default_help;   /* describes a default that is derived from other settings */
    const char *zero_keyword;   /* the input that stores zero, such as "off"; may be null */
    const char *const *choices; /* ends with a null pointer */
    int64_t min;                /* inclusive limits of a count or a duration */
    int64_t max;
    bool is_zero_null; /* zero is NULL in its column, and null in JSON output */
    bool is_required;  /* when a sale is created */
    bool is_immutable; /* afterwards */

    const char *value_name; /* the placeholder in help */
    const char *help;
    const char *label; /* if not null, `sale show` prints the setting on a line with this label */
} sk_setting_t;

/* In the order in which they are applied: a price needs its currency, and an item its price. */
extern const sk_setting_t sk_sale_settings[];
extern const size_t sk_setting_count;

/* Returns the setting with this JSON key, or null. */
const sk_setting_t *sk_setting_find(sk_text_t key);

static inline size_t
sk_setting_get_index(const sk_setting_t *setting)
{
    return (size_t) (setting - sk_sale_settings);
}

static inline bool
sk_setting_is_item_edit(const sk_setting_t *setting)
{
    return setting->type > SK_SETTING_ITEMS;
}

constexpr int SK_ITEM_EDITS_MAX = 4 * SK_ITEMS_MAX;

typedef struct {
    const sk_setting_t *setting;
    sk_text_t value;
} sk_item_edit_t;

/* Returns the index of `text` in the setting's choices, or -1. */
int sk_setting_find_choice(const sk_setting_t *setting, sk_text_t text);

/* Stores the value of a boolean, choice, count, duration or time. */
void sk_setting_set_number(const sk_setting_t *setting, sk_sale_config_t *config, int64_t number);

/* Whether a setting that has a column holds empty text, or no time. */
bool sk_setting_is_empty(const sk_setting_t *setting, const sk_sale_config_t *config);

/* Appends the value of a setting that has a column, as it would be input; "none" if empty. */
void sk_setting_format_value(const sk_setting_t *setting, const sk_sale_config_t *config,
                             sk_buf_t *out);

/* Writes one member for each column, into an open object. Empty text and no time are null. */
void sk_sale_settings_write_members(sk_json_t *json, const sk_sale_config_t *config);

/* Reads every setting's column from the first row of `result`. */
void sk_sale_settings_read_columns(const PGresult *result, sk_sale_config_t *config);

#endif
