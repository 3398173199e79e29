"""The bugs that `make chaos-injected` injects, and the violation that the checker must count."""
from typing import NamedTuple

from mutations.edits import Edit


class Bug(NamedTuple):
    violation_kind: str
    faults: list
    edits: list


# PostgreSQL's constraints would turn an oversold or duplicate order into a rejected one, which
# counts as lost. Those two bugs therefore remove the constraint as well.
BUGS = {
    "orders-are-not-durable": Bug("lost orders", ["kill-postgres"], [
        Edit("sql/migrations/002_orders.sql", "CREATE TABLE orders",
             "CREATE UNLOGGED TABLE orders")]),
    "rebuild-forgets-held-units": Bug("oversold", ["redis-flushall"] * 2, [
        Edit("sql/queries/sales/load.sql", "stock - unpaid - paid", "stock"),
        Edit("sql/migrations/001_sales.sql", " AND unpaid + paid <= stock", ""),
        Edit("worker/consumer/working_set_orders.c",
             "item->stock - item->allocated < order->lines[i].quantity", "item == nullptr")]),
    "journal-is-not-swept": Bug("missing units", ["kill-nginx"] * 3, [
        Edit("worker/recovery/journal_recovery.c", "entry->due_at_ms <= now_ms",
             "entry->due_at_ms <= 0 * now_ms")]),
    "rebuild-forgets-holds": Bug("duplicate orders", ["redis-flushall"] * 2, [
        Edit("sql/queries/orders/select_live.sql", "closed_at IS NULL", "state = 'unpaid'"),
        Edit("sql/migrations/015_carts.sql", "CREATE UNIQUE INDEX", "CREATE INDEX")]),
    "acknowledged-without-commit": Bug("dropped payments", ["kill-postgres"] * 3, [
        Edit("worker/consumer/consumer.c",
             "if (outcome == SK_APPLY_RETRY) {\n            return false;",
             "if (outcome == SK_APPLY_RETRY) {\n            return true;")]),
    "backlog-makes-payments-late": Bug("dropped payments", ["stop-both-workers"] * 4, [
        Edit("worker/consumer/working_set_payments.c",
             "    return sk_payment_resolve(&row->state, &context);",
             "    if (order != nullptr && row->state.payment.reason == SK_REASON_UNMATCHED &&\n"
             "        working_set->now_ms > order->order.pay_by_ms + 100 +\n"
             "            sk_working_set_find_sale(working_set, row->sale)->grace_ms) {\n"
             "        row->state.payment.reason = SK_REASON_LATE;\n"
             "    }\n"
             "    return sk_payment_resolve(&row->state, &context);")]),
    "outages-use-up-the-window": Bug("unpayable orders", ["long-outage-nginx"], [
        Edit("sql/migrations/006_availability.sql", "OR step = 'retired'", "OR true")]),
    "refund-is-announced-early": Bug("wrong refunds", ["delay-postgres"] * 2, [
        Edit("worker/consumer/working_set_payments.c",
             "return SK_EVENT_REFUND_DUE;\n    }\n",
             "return SK_EVENT_REFUND_DUE;\n    }\n"
             "    if (after->status == SK_PAYMENT_PENDING) {\n"
             "        return SK_EVENT_REFUND_DUE;\n"
             "    }\n")]),
    "entries-lose-to-unpaid-orders": Bug("lost entries", ["delay-postgres"] * 2, [
        Edit(f"sql/queries/allocations/{name}.sql", "stock - paid", "stock - unpaid - paid")
        for name in ("select_due", "close_lost")]),
    "queue-serves-newest-first": Bug("overtaken orders", ["delay-postgres"] * 2, [
        Edit("worker/consumer/working_set_allocation.c", "return ++ranking->last_rank;",
             "return 3 * SK_RANK_UNDRAWN - ++ranking->last_rank;")]),
    "draw-ignores-its-entries": Bug("wrong draws", ["kill-one-worker"], [
        Edit("worker/jobs/draw.c",
             "EVP_DigestUpdate(context, result->entries_digest, SK_DIGEST_SIZE) &&", "")]),
    "cart-keeps-one-line": Bug("partial orders", ["kill-one-worker"], [
        Edit("worker/consumer/working_set_orders.c", "    bool is_duplicate = ",
             "    order.line_count = 1;\n"
             "    order.quantity = order.lines[0].quantity;\n"
             "    bool is_duplicate = ")]),
}
