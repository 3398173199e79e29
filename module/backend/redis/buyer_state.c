/*
 * Reads holds, past orders and counters with three commands for a whole group, and in a sale with
 * max_units each buyer's paid list with one more.
 */
#include "module/backend/redis/buyer_state.h"

#include "core/base/text.h"
#include "core/protocol/paid_list.h"

/* Elements of the MGET reply. */
enum {
    COUNTERS,
    APPLIED
};

static void
add_paid_list_commands(sk_job_group_t *group)
{
    sk_name_t key = sk_group_format_key(group, SK_KEY_PAID);
    char storage[2 * SK_BUYER_MAX];

    for (const sk_job_t *job = group->jobs.first; job != nullptr; job = job->next) {
        size_t reply_index = sk_pipeline_add_key_command(&group->pipeline, "ZRANGEBYLEX", key);
        if (job == group->jobs.first) {
            group->reply_index.paid_lists = reply_index;
        }
        for (sk_bound_e bound = SK_BOUND_MIN; bound <= SK_BOUND_MAX; bound++) {
            sk_buf_t argument = SK_BUF_ON(storage);
            sk_paid_list_add_buyer_bound(&argument, job->buyer, bound);
            sk_pipeline_append_argument(&group->pipeline, sk_buf_get_text(&argument));
        }
    }
}

void
sk_buyer_state_add_commands(sk_job_group_t *group)
{
    sk_pipeline_t *pipeline = &group->pipeline;
    sk_name_t applied_key = sk_group_format_key(group, SK_KEY_APPLIED);

    group->reply_index.holds =
        sk_pipeline_add_key_command(pipeline, "HMGET", sk_group_format_key(group, SK_KEY_HOLDS));
    sk_group_append_buyers(group);
    group->reply_index.past_orders =
        sk_pipeline_add_key_command(pipeline, "HMGET", sk_group_format_key(group, SK_KEY_PAST));
    sk_group_append_buyers(group);
    group->reply_index.counters =
        sk_pipeline_add_key_command(pipeline, "MGET", sk_group_format_key(group, SK_KEY_COUNTERS));
    sk_pipeline_append_argument(pipeline, sk_name_get_text(&applied_key));
    if (group->sale->max_units != 0) {
        add_paid_list_commands(group);
    }
}

static void
count_paid_order(sk_paid_summary_t *paid, const sk_order_t *order)
{
    paid->units += order->quantity;
    paid->latest = order->id;
}

bool
sk_buyer_state_parse(const sk_job_group_t *group, size_t job_index, sk_buyer_state_t *state)
{
    sk_text_t hold = sk_group_get_element_text(group, group->reply_index.holds, job_index);
    sk_text_t past = sk_group_get_element_text(group, group->reply_index.past_orders, job_index);

    state->has_hold = hold.data != nullptr;
    state->has_past = past.data != nullptr;
    state->paid = (sk_paid_summary_t){};
    for (size_t i = 0; group->sale->max_units != 0; i++) {
        sk_text_t member =
            sk_group_get_element_text(group, group->reply_index.paid_lists + job_index, i);
        if (member.data == nullptr) {
            break;
        }
        if (!sk_paid_list_decode_member(member, &state->latest_paid)) {
            return false;
        }
        count_paid_order(&state->paid, &state->latest_paid);
    }
    if (state->has_hold && !sk_order_decode(hold, &state->hold)) {
        return false;
    }
    if (state->has_hold && state->hold.state == SK_ORDER_PAID) {
        state->latest_paid = state->hold;
        count_paid_order(&state->paid, &state->hold);
    }
    return !state->has_past || sk_order_decode(past, &state->past);
}

bool
sk_buyer_state_parse_counters(const sk_job_group_t *group, sk_counters_t *counters,
                              int64_t *applied)
{
    size_t reply_index = group->reply_index.counters;
    uint64_t position;

    if (!sk_counters_decode_items(sk_group_get_element_text(group, reply_index, COUNTERS),
                                  group->sale->item_count, counters) ||
        !sk_text_parse_number(sk_group_get_element_text(group, reply_index, APPLIED), INT64_MAX,
                              &position)) {
        return false;
    }
    *applied = (int64_t) position;
    return true;
}
