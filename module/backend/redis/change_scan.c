/* The change scan: one ZRANGEBYSCORE for each job. */
#include "module/backend/redis/change_scan.h"

#include <stdlib.h>

#include "core/protocol/changed_buyers.h"

static int
compare_fingerprints(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *) a;
    uint32_t right = *(const uint32_t *) b;
    return (left > right) - (left < right);
}

static void
build_change_scan(sk_job_group_t *group)
{
    sk_pipeline_t *pipeline = &group->pipeline;

    group->reply_index.result = pipeline->command_count;
    for (const sk_job_t *job = group->jobs.first; job != nullptr; job = job->next) {
        sk_pipeline_add_key_command(pipeline, "ZRANGEBYSCORE",
                                    sk_group_format_key(group, SK_KEY_CHANGED));
        sk_pipeline_append_number(pipeline, ((const sk_change_scan_job_t *) job)->after + 1);
        sk_pipeline_append_string(pipeline, "+inf");
    }
}

/* A scan starts only after the change log has advanced, so an empty reply is a gap too. */
static bool
read_members(sk_change_scan_job_t *scan, const redisReply *members)
{
    sk_buf_t *fingerprints = &scan->base.payload;

    scan->last = scan->after;
    for (size_t i = 0; sk_reply_get_element(members, i) != nullptr; i++) {
        if (!sk_changed_buyers_read(sk_reply_get_text(sk_reply_get_element(members, i)),
                                    &scan->last, fingerprints)) {
            return false;
        }
    }
    if (fingerprints->len > 0) {
        qsort(fingerprints->data, fingerprints->len / sizeof(uint32_t), sizeof(uint32_t),
              compare_fingerprints);
    }
    return scan->last > scan->after;
}

static const sk_redis_operation_t *
parse_change_scan(sk_job_group_t *group)
{
    size_t reply_index = group->reply_index.result;

    for (sk_job_t *job = group->jobs.first; job != nullptr; job = job->next, reply_index++) {
        if (read_members((sk_change_scan_job_t *) job,
                         sk_pipeline_get_reply(&group->pipeline, reply_index))) {
            job->outcome = SK_OK;
        }
    }
    return nullptr;
}

const sk_redis_operation_t sk_change_scan_operation = {.build = build_change_scan,
                                                       .parse = parse_change_scan};

bool
sk_change_scan_has_buyer(const sk_change_scan_job_t *job, uint32_t fingerprint)
{
    const sk_buf_t *fingerprints = &job->base.payload;

    return fingerprints->len > 0 &&
           bsearch(&fingerprint, fingerprints->data, fingerprints->len / sizeof(uint32_t),
                   sizeof(uint32_t), compare_fingerprints) != nullptr;
}
