"""One short schedule of `make chaos`. See docs/chaos.md for the long ones."""
import itertools

from chaos.faults import FAULT_KINDS
from chaos.report import format_report
from chaos.run import run_schedule
from chaos.schedule import Fault, can_overlap, list_fault_kinds, make_schedule
from harness.ports import SECOND_STACK_OFFSET, get_base_port

SEED = 1
STEPS = [["redis-flushall", "kill-nginx-worker"], ["kill-postgres-in-commit", "reload-nginx"],
         ["kill-both-workers", "cut-amqp"], ["kill-nginx", "redis-out-of-memory"],
         ["long-outage-nginx", "postgres-failover"]]


def test_the_invariants_hold_through_a_short_schedule(tmp_path):
    steps = [[Fault(FAULT_KINDS[name], 0.2 * index, SEED + index)
              for index, name in enumerate(names)] for names in STEPS]
    result = run_schedule(tmp_path, SEED, steps, base_port=get_base_port() + SECOND_STACK_OFFSET)
    print(format_report([result]))
    assert not result.problems
    assert result.faults.total() == 10
    assert all(result.orders[state] for state in ("paid", "paid late", "expired", "cancelled"))
    assert result.responses["order 201"] and result.draws == 3
    assert result.carts and result.further_orders
    assert result.responses["order 409 all_held"]


def test_a_seed_determines_a_schedule_with_every_fault_kind():
    kinds = list_fault_kinds("cluster", brokers=3)
    steps = make_schedule(SEED, len(kinds), kinds)
    assert steps == make_schedule(SEED, len(kinds),
                                  kinds) != make_schedule(SEED + 1, len(kinds), kinds)
    assert {fault.kind.name for step in steps for fault in step} == set(FAULT_KINDS)
    pairs = [pair for step in steps for pair in itertools.combinations(step, 2)]
    assert pairs and all(can_overlap(first.kind, second.kind) for first, second in pairs)
