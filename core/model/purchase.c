/* Parses and prechecks a purchase request. */
#include "core/model/purchase.h"

#include "core/base/text.h"

/* The members of a line, which are adjacent in an array of fields. */
enum {
    FIELD_ITEM,
    FIELD_QUANTITY,
    LINE_FIELD_COUNT
};

[[nodiscard]] static const char *
read_item(const sk_json_field_t *field, const sk_sale_t *sale, sk_purchase_t *purchase,
          uint32_t *item)
{
    int index = field->type == SK_JSON_ABSENT
                    ? sk_sale_find_only_item(sale)
                    : sk_sale_find_item(sale, sk_json_get_field_text(field, SK_JSON_STRING));

    if (index < 0 && field->type == SK_JSON_ABSENT) {
        return "\"item\" is required, because this sale has several items";
    }
    if (index < 0) {
        return sk_format_parse_error(
            purchase->error, "\"item\" is %s, which is not the name of an item of sale \"%s\"",
            sk_json_describe_value(field).text, sale->name);
    }
    *item = (uint32_t) index;
    for (uint32_t i = 0; i < purchase->line_count; i++) {
        if (purchase->lines[i].item == *item) {
            return sk_format_parse_error(purchase->error, "item \"%s\" is already in line %u",
                                         sale->items[index].name, i);
        }
    }
    return nullptr;
}

[[nodiscard]] static const char *
read_quantity(const sk_json_field_t *field, const sk_sale_t *sale, sk_purchase_t *purchase,
              sk_order_line_t *line)
{
    const sk_item_t *item = &sale->items[line->item];
    bool has_item_limit = item->limit != 0 && item->limit < sale->max_quantity;
    uint32_t max = has_item_limit ? item->limit : sale->max_quantity;
    sk_text_t digits = sk_json_get_field_text(field, SK_JSON_NUMBER);
    uint64_t quantity = 1;

    if (field->type != SK_JSON_ABSENT &&
        (!sk_text_parse_number(digits, max, &quantity) || quantity == 0)) {
        return sk_format_parse_error(purchase->error,
                                     "\"quantity\" is %s, but must be an integer from 1 to %u (%s)",
                                     sk_json_describe_value(field).text, max,
                                     has_item_limit ? "the item's limit" : "max_quantity");
    }
    line->quantity = (uint32_t) quantity;
    line->amount = item->price * line->quantity;
    purchase->quantity += line->quantity;
    return purchase->quantity <= sale->max_quantity
               ? nullptr
               : sk_format_parse_error(purchase->error,
                                       "the total quantity reaches %u, but max_quantity is %u",
                                       purchase->quantity, sale->max_quantity);
}

static void
init_line_fields(sk_json_field_t *fields)
{
    sk_json_init_field(&fields[FIELD_ITEM], "item", nullptr);
    sk_json_init_field(&fields[FIELD_QUANTITY], "quantity", nullptr);
}

[[nodiscard]] static const char *
add_line(const sk_json_field_t *fields, const sk_sale_t *sale, sk_purchase_t *purchase)
{
    sk_order_line_t *line = &purchase->lines[purchase->line_count];
    const char *error = read_item(&fields[FIELD_ITEM], sale, purchase, &line->item);

    if (error == nullptr) {
        error = read_quantity(&fields[FIELD_QUANTITY], sale, purchase, line);
    }
    purchase->line_count += error == nullptr;
    return error;
}

[[nodiscard]] static const char *
read_after(const sk_json_field_t *field, sk_purchase_t *purchase)
{
    purchase->after = (sk_id_t){};
    if (field->type != SK_JSON_ABSENT &&
        !sk_id_parse(sk_json_get_field_text(field, SK_JSON_STRING), &purchase->after)) {
        return sk_format_parse_error(
            purchase->error, "\"after\" is %s, but must be the id of the buyer's latest paid order",
            sk_json_describe_value(field).text);
    }
    return nullptr;
}

[[nodiscard]] static const char *
read_amount(const sk_json_field_t *field, sk_purchase_t *purchase)
{
    uint64_t amount = 0;

    purchase->has_expected_amount = field->type != SK_JSON_ABSENT;
    if (purchase->has_expected_amount &&
        !sk_text_parse_number(sk_json_get_field_text(field, SK_JSON_NUMBER), SK_AMOUNT_MAX,
                              &amount)) {
        return sk_format_parse_error(
            purchase->error,
            "\"amount\" is %s, but must be an integer of minor units, such as 1050 for USD 10.50",
            sk_json_describe_value(field).text);
    }
    purchase->expected_amount = (int64_t) amount;
    return nullptr;
}

/* An unknown key is an error: a misspelled "quantity" would otherwise buy the default. */
[[nodiscard]] static const char *
extract_fields(sk_text_t body, sk_json_field_t *fields, size_t count, sk_purchase_t *purchase)
{
    sk_quoted_t invalid_key;
    const char *error = sk_json_extract_strictly(body, fields, count, &invalid_key);

    return invalid_key.text[0] == '\0'
               ? error
               : sk_format_parse_error(purchase->error, "%s: %s", error, invalid_key.text);
}

[[nodiscard]] static const char *
parse_next_line(const sk_json_elements_t *elements, const sk_sale_t *sale, sk_purchase_t *purchase)
{
    sk_json_field_t fields[LINE_FIELD_COUNT];

    if (elements->count == 0) {
        return "is missing; an order needs at least one line";
    }
    if (purchase->line_count >= sale->max_lines) {
        return sk_format_parse_error(purchase->error, "there are %zu lines, but max_lines is %u",
                                     elements->count, sale->max_lines);
    }
    sk_text_t object = elements->objects[purchase->line_count];
    if (object.data == nullptr) {
        return "must be an object, as in {\"item\": \"M\", \"quantity\": 1}";
    }
    init_line_fields(fields);
    const char *error = extract_fields(object, fields, SK_COUNT(fields), purchase);
    return error != nullptr ? error : add_line(fields, sale, purchase);
}

/* `line_fields` are the body's own "item" and "quantity", which stand for one line. */
[[nodiscard]] static const char *
read_lines(const sk_json_field_t *lines, const sk_json_field_t *line_fields, const sk_sale_t *sale,
           sk_purchase_t *purchase)
{
    const char *error = nullptr;
    char cause[SK_PARSE_ERROR_SIZE];

    purchase->line_count = 0;
    purchase->quantity = 0;
    if (lines->type == SK_JSON_ABSENT) {
        return add_line(line_fields, sale, purchase);
    }
    if (lines->type != SK_JSON_ARRAY) {
        return sk_format_parse_error(purchase->error, "\"lines\" is %s, but must be an array",
                                     sk_json_describe_value(lines).text);
    }
    if (line_fields[FIELD_ITEM].type != SK_JSON_ABSENT ||
        line_fields[FIELD_QUANTITY].type != SK_JSON_ABSENT) {
        return "with \"lines\", \"item\" and \"quantity\" belong inside each line";
    }
    do {
        error = parse_next_line(lines->elements, sale, purchase);
    } while (error == nullptr && purchase->line_count < lines->elements->count);
    if (error == nullptr) {
        return nullptr;
    }
    memcpy(cause, error, strlen(error) + 1);
    return sk_format_parse_error(purchase->error, "lines[%u]: %s", purchase->line_count, cause);
}

const char *
sk_purchase_parse(sk_text_t body, const sk_sale_t *sale, sk_purchase_t *purchase)
{
    sk_json_field_t fields[LINE_FIELD_COUNT + 4];
    sk_json_field_t *token = &fields[LINE_FIELD_COUNT];
    sk_json_field_t *amount = token + 1;
    sk_json_field_t *after = token + 2;
    sk_json_field_t *lines = token + 3;
    sk_text_t objects[SK_ORDER_LINES_MAX];
    sk_json_elements_t elements = {objects, .capacity = SK_COUNT(objects)};
    const char *error = nullptr;

    init_line_fields(fields);
    sk_json_init_field(token, "token", nullptr);
    sk_json_init_field(amount, "amount", nullptr);
    sk_json_init_field(after, "after", nullptr);
    sk_json_init_field(lines, "lines", nullptr);
    lines->elements = &elements;
    if (sk_text_trim(body).len > 0) {
        error = extract_fields(body, fields, SK_COUNT(fields), purchase);
    }
    if (error == nullptr && token->type != SK_JSON_ABSENT && token->type != SK_JSON_STRING) {
        error = sk_format_parse_error(purchase->error, "\"token\" is %s, but must be a string",
                                      sk_json_describe_value(token).text);
    }
    if (error == nullptr) {
        error = read_lines(lines, fields, sale, purchase);
    }
    if (error == nullptr) {
        error = read_after(after, purchase);
    }
    if (error == nullptr) {
        error = read_amount(amount, purchase);
    }
    purchase->token_len = sk_json_get_field_text(token, SK_JSON_STRING).len;
    memcpy(purchase->token, token->text, purchase->token_len);
    return error;
}

sk_outcome_e
sk_purchase_check_amount(const sk_purchase_t *purchase, int64_t amount)
{
    return purchase->has_expected_amount && purchase->expected_amount != amount ? SK_PRICE_CHANGED
                                                                                : SK_OK;
}

static sk_outcome_e
get_state_outcome(sk_sale_state_e state)
{
    static const sk_outcome_e outcomes[] = {
        [SK_SALE_UPCOMING] = SK_NOT_STARTED, [SK_SALE_OPEN] = SK_OK,
        [SK_SALE_ALL_HELD] = SK_ALL_HELD,    [SK_SALE_SOLD_OUT] = SK_SOLD_OUT,
        [SK_SALE_PAUSED] = SK_PAUSED,        [SK_SALE_ENDED] = SK_ENDED,
    };
    return outcomes[state];
}

sk_outcome_e
sk_check_sale_state(const sk_sale_t *sale, const sk_counters_t *counters, int64_t now_ms,
                    bool has_early_access)
{
    sk_sale_state_e state = sk_sale_get_state(sale, counters, now_ms);

    if (state == SK_SALE_UPCOMING && now_ms >= sk_sale_get_start_ms(sale, has_early_access)) {
        state = sk_sale_get_stock_state(sale, counters);
    }
    /* An order can wait for an unpaid unit. */
    return state == SK_SALE_ALL_HELD && sk_sale_is_ranked(sale) ? SK_OK : get_state_outcome(state);
}

int
sk_find_short_item(const sk_sale_t *sale, const sk_counters_t *counters, const sk_order_t *order)
{
    for (uint32_t i = 0; i < order->line_count; i++) {
        uint32_t item = order->lines[i].item;
        uint32_t unpaid =
            sk_sale_is_ranked(sale) ? sk_sale_get_unpaid_units(sale, counters, item) : 0;
        if (order->lines[i].quantity > sk_sale_get_free_units(sale, counters, item) + unpaid) {
            return (int) item;
        }
    }
    return SK_ITEM_NOT_FOUND;
}

static sk_outcome_e
check_gate_slots(const sk_sale_t *sale, const sk_counters_t *counters, const sk_order_t *order)
{
    bool is_gate_full = sk_sale_sum_waiting(sale, counters) >= SK_WAITING_MAX;

    for (uint32_t i = 0; i < order->line_count; i++) {
        is_gate_full |= counters->left[order->lines[i].item] < order->lines[i].quantity;
    }
    return is_gate_full ? SK_GATE_FULL : SK_OK;
}

sk_outcome_e
sk_check_stock(const sk_sale_t *sale, const sk_counters_t *counters, const sk_order_t *order)
{
    bool is_short = sk_find_short_item(sale, counters, order) != SK_ITEM_NOT_FOUND;

    if (sk_sale_is_ranked(sale)) {
        return is_short ? SK_NOT_ENOUGH_STOCK : check_gate_slots(sale, counters, order);
    }
    if (!is_short) {
        return SK_OK;
    }
    sk_outcome_e outcome = get_state_outcome(sk_sale_get_stock_state(sale, counters));
    return outcome == SK_OK ? SK_NOT_ENOUGH_STOCK : outcome;
}

static void
count_previous_orders(const sk_order_t *previous, sk_order_t *order)
{
    order->attempt = 1;
    order->withdrawal_count = 0;
    if (previous != nullptr) {
        /* An operator can cancel a waiting order whose buyer has no withdrawal left. */
        bool is_withdrawal =
            sk_order_is_withdrawn(previous) && previous->withdrawal_count < SK_WITHDRAWALS_MAX;
        order->attempt += sk_order_count_used_attempts(previous);
        order->withdrawal_count = previous->withdrawal_count + is_withdrawal;
    }
}

sk_outcome_e
sk_purchase_precheck(const sk_sale_t *sale, const sk_counters_t *counters,
                     const sk_order_t *previous, sk_admission_t admission, sk_order_t *order)
{
    sk_outcome_e outcome =
        sk_check_sale_state(sale, counters, order->created_at_ms, admission.has_early_access);

    count_previous_orders(previous, order);

    /* all_held suggests a retry, which this buyer is not allowed. */
    if (order->attempt > sale->max_attempts && (outcome == SK_OK || outcome == SK_ALL_HELD)) {
        return SK_ATTEMPTS_EXHAUSTED;
    }
    if (outcome != SK_OK) {
        return outcome;
    }
    return admission.outcome != SK_OK ? admission.outcome : sk_check_stock(sale, counters, order);
}
