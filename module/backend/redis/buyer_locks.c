/*
 * A group's locks are one member of a Redis set: a random prefix followed by the buyers. A thousand
 * locks therefore need no more commands than one.
 */
#include "module/backend/redis/buyer_locks.h"

#include "core/base/hash.h"
#include "module/backend/purchase_job.h"

/* Releases the locks of an nginx process that died before its reservation. */
constexpr int LOCK_TTL_MS = 1000;

/* An open-addressing hash table from each buyer to the purchase that locks them. */
typedef struct {
    sk_purchase_job_t *slots[2 * SK_BATCH_MAX];
    size_t slot_count;
    uint64_t seed;
} owner_table_t;

static sk_purchase_job_t **
find_slot(owner_table_t *owners, sk_text_t buyer)
{
    size_t index = sk_hash_text(owners->seed, buyer) % owners->slot_count;

    while (owners->slots[index] != nullptr &&
           !sk_text_equals_string(buyer, owners->slots[index]->base.buyer)) {
        index = (index + 1) % owners->slot_count;
    }
    return &owners->slots[index];
}

/* Assigns each buyer's lock to their first eligible purchase. Returns the number of locks. */
static size_t
assign_owners(const sk_job_group_t *group, owner_table_t *owners)
{
    size_t lock_count = 0;

    owners->slot_count = 2 * group->jobs.count;
    owners->seed = (uintptr_t) group->sale;
    memset(owners->slots, 0, owners->slot_count * sizeof(sk_purchase_job_t *));
    for (sk_job_t *job = group->jobs.first; job != nullptr; job = job->next) {
        sk_purchase_job_t *purchase = (sk_purchase_job_t *) job;
        if (!purchase->is_eligible) {
            continue;
        }
        sk_purchase_job_t **slot = find_slot(owners, sk_text_from_string(job->buyer));
        if (*slot == nullptr) {
            *slot = purchase;
            purchase->has_buyer_lock = true;
            lock_count++;
        }
    }
    return lock_count;
}

void
sk_buyer_locks_add_acquire_commands(sk_job_group_t *group)
{
    sk_pipeline_t *pipeline = &group->pipeline;
    owner_table_t owners;

    if (assign_owners(group, &owners) == 0) {
        return;
    }
    const unsigned char *prefix = sk_entropy_draw(group->entropy, 1);
    if (prefix == nullptr) {
        pipeline->commands.failed = true;
        return;
    }
    sk_buf_add(&group->buyer_locks, prefix, SK_ID_RANDOM_BYTES);
    for (const sk_job_t *job = group->jobs.first; job != nullptr; job = job->next) {
        if (((const sk_purchase_job_t *) job)->has_buyer_lock) {
            sk_wire_add_text(&group->buyer_locks, sk_text_from_string(job->buyer));
        }
    }
    sk_name_t key = sk_group_format_key(group, SK_KEY_LOCKS);
    group->reply_index.buyer_locks = sk_pipeline_add_key_command(pipeline, "SMEMBERS", key);
    sk_pipeline_add_key_command(pipeline, "SADD", key);
    sk_pipeline_append_argument(pipeline, sk_buf_get_text(&group->buyer_locks));
    sk_pipeline_add_key_command(pipeline, "PEXPIRE", key);
    sk_pipeline_append_number(pipeline, LOCK_TTL_MS);
    sk_pipeline_append_string(pipeline, "NX");
    pipeline->commands.failed |= group->buyer_locks.failed;
}

void
sk_buyer_locks_parse_conflicts(sk_job_group_t *group)
{
    unsigned char prefix[SK_ID_RANDOM_BYTES];
    owner_table_t owners;

    if (group->buyer_locks.len == 0) {
        return;
    }
    const redisReply *members =
        sk_pipeline_get_reply(&group->pipeline, group->reply_index.buyer_locks);
    if (sk_reply_get_element(members, 0) == nullptr) {
        return;
    }
    assign_owners(group, &owners);
    for (size_t i = 0; sk_reply_get_element(members, i) != nullptr; i++) {
        sk_reader_t in = {.rest = sk_reply_get_text(sk_reply_get_element(members, i))};
        for (sk_wire_read_bytes(&in, prefix, sizeof(prefix)); in.rest.len > 0 && !in.failed;) {
            sk_purchase_job_t *purchase = *find_slot(&owners, sk_wire_read_text(&in));
            if (purchase != nullptr) {
                purchase->has_buyer_lock = false;
            }
        }
    }
}

void
sk_buyer_locks_add_release_command(sk_job_group_t *group)
{
    sk_pipeline_add_key_command(&group->pipeline, "SREM", sk_group_format_key(group, SK_KEY_LOCKS));
    sk_pipeline_append_argument(&group->pipeline, sk_buf_get_text(&group->buyer_locks));
}
