#include "worker/operations/doctor_redis.h"

#include <inttypes.h>
#include <stdio.h>

#include "clients/net/clock.h"
#include "core/base/text.h"
#include "core/protocol/redis_text.h"
#include "worker/redis/clock.h"
#include "worker/redis/sale_cache.h"

/* A cluster's primaries are discovered by querying the slots of this many sale numbers. */
constexpr int SALES_SAMPLED = 256;
constexpr int MEMORY_WARNING_PERCENT = 80;

/*
 * One harmless use of each command that the module and the worker send. An argument that starts
 * with a colon is a temporary key; the last command deletes them all.
 */
static const char *const probes[] = {
    "TIME",
    "WATCH :s",
    "UNWATCH",
    "SET :s 0 PX 60000",
    "GET :s",
    "MGET :s",
    "EXISTS :s",
    "COPY :s :c",
    "BITFIELD :s GET u32 0",
    "PEXPIRE :s 60000",
    "HSET :h f v",
    "HSETNX :h f v",
    "HGET :h f",
    "HMGET :h f",
    "HGETALL :h",
    "HKEYS :h",
    "HLEN :h",
    "HSCAN :h 0",
    "HRANDFIELD :h 1",
    "HDEL :h f",
    "SADD :m f",
    "SMEMBERS :m",
    "SREM :m f",
    "ZADD :z 1 f",
    "ZCOUNT :z 0 1",
    "ZMSCORE :z f",
    "ZREMRANGEBYRANK :z 0 0",
    "ZREMRANGEBYSCORE :z 0 1",
    "DEL :s :c",
    "UNLINK :s :c :h :m :z",
};

/* Returns zero if the field is missing or not a number. */
static uint64_t
parse_info_number(sk_text_t info, const char *name)
{
    uint64_t number = 0;

    return sk_text_parse_number(sk_redis_find_info_field(info, name), UINT64_MAX, &number) ? number
                                                                                           : 0;
}

static void
add_probe(sk_pipeline_t *pipeline, const char *probe, uint32_t sale)
{
    sk_text_t rest = sk_text_from_string(probe);
    char name[32];

    snprintf(name, sizeof(name), "%.*s", (int) sk_text_split(&rest, ' ').len, probe);
    sk_pipeline_add_command(pipeline, name);
    while (rest.len > 0) {
        sk_text_t argument = sk_text_split(&rest, ' ');
        char key[sizeof(sk_name_t)];
        snprintf(key, sizeof(key), "seckill:{%u}:doctor%.*s", sale, (int) argument.len,
                 argument.data);
        sk_pipeline_append_argument(pipeline,
                                    argument.data[0] == ':' ? sk_text_from_string(key) : argument);
    }
}

static void
check_commands(sk_doctor_t *doctor, sk_pipeline_t *pipeline, uint32_t sale)
{
    sk_buf_t refused = {};

    sk_pipeline_reset_for_sale(pipeline, sale);
    for (size_t i = 0; i < SK_COUNT(probes); i++) {
        add_probe(pipeline, probes[i], sale);
    }
    sk_pipeline_begin_transaction(pipeline);
    sk_pipeline_end_transaction(pipeline);
    bool allowed = sk_execute_pipeline(doctor->connections, pipeline);
    /* Reads `replies` directly, since sk_pipeline_get_reply returns null after any error. */
    for (size_t i = 0; i < pipeline->reply_count && i < SK_COUNT(probes); i++) {
        if (pipeline->replies[i]->type == REDIS_REPLY_ERROR) {
            sk_buf_printf(&refused, "%.*s ", (int) strcspn(probes[i], " "), probes[i]);
        }
    }
    if (refused.len > 0) {
        sk_fail("%.100srefused; %s", refused.data, sk_get_error());
    }
    sk_doctor_report_call(
        doctor, "commands", allowed,
        "give this user the ACL in deployment.md, on a primary with memory to spare");
    sk_buf_free(&refused);
}

/* The client has already rejected a server that is too old, may evict or is not a primary. */
static void
report_info(sk_doctor_t *doctor, sk_text_t info)
{
    sk_text_t valkey = sk_redis_find_info_field(info, "valkey_version");
    sk_text_t version = valkey.len > 0 ? valkey : sk_redis_find_info_field(info, "redis_version");
    sk_text_t policy = sk_redis_find_info_field(info, "maxmemory_policy");
    uint64_t used_bytes = parse_info_number(info, "used_memory");
    uint64_t max_bytes = parse_info_number(info, "maxmemory");

    sk_doctor_report(doctor, (sk_check_t){.name = "connection"}, true,
                     "%s %.*s on port %" PRIu64 ", a primary, with maxmemory-policy %.*s",
                     valkey.len > 0 ? "Valkey" : "Redis", (int) version.len, version.data,
                     parse_info_number(info, "tcp_port"), (int) policy.len, policy.data);
    max_bytes = max_bytes != 0 ? max_bytes : parse_info_number(info, "total_system_memory");
    sk_doctor_report(doctor,
                     (sk_check_t){"memory", SK_SEVERITY_WARNING,
                                  "raise maxmemory or add memory: a full Redis stops every sale"},
                     max_bytes == 0 || used_bytes <= max_bytes / 100 * MEMORY_WARNING_PERCENT,
                     "%" PRIu64 " of %" PRIu64 " MB in use", used_bytes >> 20, max_bytes >> 20);
}

static void
check_primary(sk_doctor_t *doctor, sk_pipeline_t *pipeline, uint32_t sale)
{
    sk_name_t key = sk_format_record_key(sale);
    int64_t requested_at_ms = sk_get_realtime_ms();
    int64_t server_ms = 0;

    if (sk_fetch_redis_time(doctor->connections, sk_name_get_text(&key), &server_ms)) {
        sk_doctor_report_clock(doctor, requested_at_ms, server_ms);
    }
    check_commands(doctor, pipeline, sale);
}

void
sk_doctor_check_redis(sk_doctor_t *doctor)
{
    uint32_t sample_count =
        doctor->connections->redis_address.url.kind == SK_URL_CLUSTER ? SALES_SAMPLED : 1;
    uint64_t checked_instances[SALES_SAMPLED];
    size_t checked_count = 0;
    sk_pipeline_t pipeline = {};

    for (uint32_t sale = 1; sale <= sample_count; sale++) {
        sk_pipeline_reset_for_sale(&pipeline, sale);
        size_t info_index = sk_pipeline_add_command(&pipeline, "INFO");
        if (!sk_execute_pipeline(doctor->connections, &pipeline)) {
            sk_doctor_report_call(
                doctor, "connection", false,
                "check SECKILL_REDIS_URL; it must lead to a running primary of "
                "Redis 7.0 or later, or Valkey, with maxmemory-policy noeviction");
            break;
        }
        size_t index = 0;
        while (index < checked_count && checked_instances[index] != pipeline.instance) {
            index++;
        }
        if (index == checked_count) {
            checked_instances[checked_count++] = pipeline.instance;
            report_info(doctor, sk_reply_get_text(sk_pipeline_get_reply(&pipeline, info_index)));
            check_primary(doctor, &pipeline, sale);
        }
    }
    sk_pipeline_free(&pipeline);
}
