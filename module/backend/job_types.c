/* To add a kind of job, define its struct and its operations, and add a row here. */
#include "module/backend/job_types.h"

#include "module/backend/amqp/publish_orders.h"
#include "module/backend/amqp/publish_part.h"
#include "module/backend/jwks_executor.h"
#include "module/backend/redis/change_scan.h"
#include "module/backend/redis/gate_slots.h"
#include "module/backend/redis/lease.h"
#include "module/backend/redis/order_fetch.h"
#include "module/backend/redis/order_lookup.h"
#include "module/backend/redis/position.h"
#include "module/backend/redis/precheck.h"

const sk_job_type_t sk_job_types[SK_JOB_KIND_COUNT] = {
    [SK_JOB_PURCHASE] = {.name = "purchase",
                         .size = sizeof(sk_purchase_job_t),
                         .executor = SK_EXECUTOR_REDIS,
                         .redis_operation = &sk_precheck_operation,
                         .amqp_operation = &sk_publish_orders_operation},
    [SK_JOB_ORDER_LOOKUP] = {.name = "order lookup",
                             .size = sizeof(sk_order_lookup_job_t),
                             .executor = SK_EXECUTOR_REDIS,
                             .redis_operation = &sk_order_lookup_operation},
    [SK_JOB_ORDER_FETCH] = {.name = "order fetch",
                            .size = sizeof(sk_order_fetch_job_t),
                            .executor = SK_EXECUTOR_REDIS,
                            .redis_operation = &sk_order_fetch_operation},
    [SK_JOB_POSITION] = {.name = "position",
                         .size = sizeof(sk_position_job_t),
                         .executor = SK_EXECUTOR_REDIS,
                         .redis_operation = &sk_position_operation},
    [SK_JOB_CHANGE_SCAN] = {.name = "change scan",
                            .size = sizeof(sk_change_scan_job_t),
                            .executor = SK_EXECUTOR_REDIS,
                            .redis_operation = &sk_change_scan_operation},
    [SK_JOB_GATE_SLOT] = {.name = "gate slot",
                          .size = sizeof(sk_gate_slot_job_t),
                          .executor = SK_EXECUTOR_REDIS,
                          .redis_operation = &sk_gate_slots_operation},
    [SK_JOB_GATE_RELEASE] = {.name = "gate release",
                             .size = sizeof(sk_job_t),
                             .executor = SK_EXECUTOR_REDIS,
                             .redis_operation = &sk_gate_release_operation},
    [SK_JOB_LEASE] = {.name = "lease",
                      .size = sizeof(sk_lease_job_t),
                      .executor = SK_EXECUTOR_REDIS,
                      .redis_operation = &sk_lease_operation},
    [SK_JOB_PUBLISH] = {.name = "publish",
                        .size = sizeof(sk_publish_job_t),
                        .executor = SK_EXECUTOR_AMQP,
                        .amqp_operation = &sk_publish_part_operation},
    [SK_JOB_CACHE_REFRESH] = {.name = "cache refresh",
                              .size = sizeof(sk_job_t),
                              .executor = SK_EXECUTOR_CACHE_REFRESH},
    [SK_JOB_JWKS_FETCH] = {.name = "JWKS fetch",
                           .size = sizeof(sk_jwks_job_t),
                           .executor = SK_EXECUTOR_JWKS},
};

sk_executor_e
sk_job_get_amqp_executor(const sk_job_t *job)
{
    return SK_EXECUTOR_AMQP + (job->kind == SK_JOB_PUBLISH
                                   ? ((const sk_publish_job_t *) job)->route % SK_QUEUE_COUNT
                                   : sk_get_queue_index(job->sale->number));
}
