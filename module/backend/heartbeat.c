/* Renews the heartbeats that worker/jobs/availability.c reads. */
#include "module/backend/heartbeat.h"

/* sql/queries/availability/end_outage.sql allows for this value. */
constexpr int HEARTBEAT_TTL_MS = 1000;

bool
sk_heartbeat_build(sk_pipeline_t *pipeline, const sk_thread_pool_t *pool, uint32_t sale,
                   uint32_t epoch, int64_t now_ms)
{
    sk_name_t key = sk_format_epoch_key(SK_KEY_HEARTBEAT, sale, epoch);

    if (pool->executors[SK_EXECUTOR_AMQP + sk_get_queue_index(sale)].health != SK_HEALTH_UP) {
        return false;
    }
    sk_pipeline_reset(pipeline, sk_name_get_text(&key));
    sk_pipeline_add_key_command(pipeline, "SET", key);
    sk_pipeline_append_number(pipeline, now_ms);
    sk_pipeline_append_string(pipeline, "NX");
    sk_pipeline_append_string(pipeline, "PX");
    sk_pipeline_append_number(pipeline, HEARTBEAT_TTL_MS);
    sk_pipeline_add_key_command(pipeline, "PEXPIRE", key);
    sk_pipeline_append_number(pipeline, HEARTBEAT_TTL_MS);
    return true;
}
