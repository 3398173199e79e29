"""Each rule, the edits that remove it from the product, and the test that must then fail."""
from typing import NamedTuple

from .edits import Edit


class Mutation(NamedTuple):
    name: str
    test_id: str
    edits: list


def define_mutation(name, test, *edits, file="invariants/test_races.py"):
    return Mutation(name, f"lua-free-tests/{file}::{test}", list(edits))


REPUBLISH_AND_RETRY = """\
        sk_name_t queue = sk_format_queue_name(thread->queue);
        for (size_t i = 0; i < consumer->subscription.deliveries.count; i++) {
            (void) sk_broker_publish_one(thread->connections.amqp, SK_AMQP_EXCHANGE, queue.text,
                                         &consumer->subscription.deliveries.at[i].body);
        }
        sk_subscription_acknowledge(&consumer->subscription);
        reset_consumer(consumer);
        wait_to_retry(consumer);
"""

RELOAD_COUNTERS = """\
static bool
reload_counters(load_t *load)
{
    sk_stored_sale_t current;
    bool loaded = sk_sale_load(&load->connections->db, load->sale.record.number, &current);
    load->sale.counters = current.counters;
    return loaded;
}

static bool
copy_orders("""

DECODE_SNAPSHOT = "if (!sk_counters_decode(snapshot, after)) {"
MISSING_KEY_TEST = "test_any_missing_key_triggers_a_rebuild_of_only_that_sale"

MUTATIONS = [
    define_mutation(
        "hold-without-nx", "test_the_hold_is_set_with_nx",
        Edit("clients/redis/reservation.c", '"HSETNX"', '"HSET"'),
        Edit("clients/redis/reservation.c",
             "sk_reply_equals_integer(reply, 1)", "reply != nullptr")),
    define_mutation(
        "free-any-hold", "test_a_hold_is_freed_only_if_it_names_the_order",
        Edit("worker/redis/relay.c",
             "} else if (sk_id_equals(&hold->order, &change->order->id)) {", "} else {")),
    define_mutation(
        "reserve-without-marker", "test_a_reservation_checks_the_counters_marker",
        Edit("core/model/batch.c", DECODE_SNAPSHOT,
             "if (!sk_counters_decode(snapshot, after) && snapshot.len == 0) {")),
    define_mutation(
        "relay-without-watch", "test_two_relays_release_a_unit_once",
        Edit("worker/redis/relay.c", "sk_cache_state_watch(watch, span->sale, span->epoch);", "")),
    define_mutation(
        "two-snapshots", "test_a_rebuild_reads_one_snapshot",
        Edit("sql/queries/transactions/begin_snapshot.sql", "REPEATABLE READ", "READ COMMITTED"),
        Edit("worker/redis/epoch.c", "static bool\ncopy_orders(", RELOAD_COUNTERS),
        Edit("worker/redis/epoch.c", "write_applied_number(&load)",
             "write_applied_number(&load) && reload_counters(&load)")),
    define_mutation(
        "ignore-barrier", "test_postgres_refuses_orders_from_before_the_barrier",
        Edit("worker/consumer/working_set_orders.c", "if (batch->epoch < sale->barrier_epoch) {",
             "if (false) {")),
    define_mutation(
        "route-by-queue", "test_a_stale_redis_primary_yields_no_202",
        Edit("module/backend/amqp/publish_orders.c",
             "sk_format_epoch_routing_key(job->sale->number, job->sale->epoch)",
             "sk_format_queue_name(sk_get_queue_index(job->sale->number))")),
    define_mutation(
        "never-unbind", "test_a_stale_redis_primary_yields_no_202",
        Edit("worker/recovery/rebuild.c",
             "apply_to_epochs_below(build, build->epoch, unbind_epoch) &&", "")),
    define_mutation(
        "retry-same-epoch", "test_a_retried_load_uses_a_new_epoch",
        Edit("worker/recovery/rebuild.c",
             "(void) sk_rebuild_request(&connections->db, build->sale, build->epoch);",
             "(void) advance_step(build, STEP_BARRIER, nullptr);")),
    define_mutation(
        "install-unguarded", "test_an_older_epoch_never_replaces_a_newer",
        Edit("worker/redis/epoch.c",
             "sk_cache_state_watch(pipeline, record->number, record->epoch);", "")),
    define_mutation(
        "requeue-at-the-back", "test_a_failed_message_is_retried_before_the_barrier",
        Edit("worker/consumer/consumer.c", "        wait_to_retry(consumer);\n",
             REPUBLISH_AND_RETRY)),
    define_mutation(
        "allow-eviction", "test_nothing_is_sold_on_a_redis_that_may_evict",
        Edit("core/protocol/redis_text.c",
             '!sk_text_equals_string(sk_redis_find_info_field(info, "maxmemory_policy"), '
             '"noeviction")', "false")),
    define_mutation(
        "barrier-without-wait", "test_the_barrier_waits_for_purchases_in_flight",
        Edit("worker/recovery/rebuild.c", "SK_DEADLINE_MS + UNBIND_PROPAGATION_MS",
             "0 * UNBIND_PROPAGATION_MS")),
    define_mutation(
        "202-after-deadline", "test_a_confirm_that_nginx_sees_after_the_deadline_is_no_202",
        Edit("module/backend/dispatch.c", "sk_get_monotonic_ms() > job->deadline_ms", "false"),
        file="faults/test_outages.py"),
    define_mutation(
        "applied-as-zero", MISSING_KEY_TEST,
        Edit("worker/redis/sale_cache.c",
             'cache_state->error = "Redis has lost its applied number";', ""),
        file="worker/test_rebuild.py"),
    define_mutation(
        "snapshot-as-zero", MISSING_KEY_TEST,
        Edit("core/model/batch.c", DECODE_SNAPSHOT,
             "if (!sk_counters_decode(snapshot, after) && snapshot.len > 0) {"),
        file="worker/test_rebuild.py"),
    define_mutation(
        "ignore-replid", "test_a_rebuild_restores_every_order[become_primary_again]",
        Edit("core/protocol/redis_text.c", '"run_id", "master_replid", ', '"run_id", '),
        file="worker/test_rebuild.py"),
]
