"""One run: starts the servers and the load, injects the faults, and checks the invariants."""
import random
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from .checker import VIOLATION_KINDS, Checker
from .environment import ChaosEnvironment
from .history import History
from .load import BuyerSimulation
from .report import Result, describe_deployment

WARM_UP_S = 0.6
SCARCE_SALE_LIFETIME_S = 12
STEPS_PER_DRAW = 2
EXAMPLE_COUNT = 3


class Run:
    def __init__(self, chaos, seed, log, connection_count):
        self.chaos, self.log, self.connection_count = chaos, log, connection_count
        self.history = History()
        self.checker = Checker(chaos.env, self.history)
        self.load = BuyerSimulation(chaos.env, self.history, seed)
        self.result = Result(seed, describe_deployment(chaos.stack.settings, connection_count))
        self.violations = []
        self.renewed_at = time.monotonic()

    def inject_fault(self, fault, cleanups):
        """Returns the time from which its recovery counts."""
        time.sleep(fault.after_s)
        recoverable_at = cleanups.enter_context(
            fault.kind.inject(self.chaos, random.Random(fault.seed)))
        return recoverable_at or time.time()

    def run_step(self, step):
        names = [fault.kind.name for fault in step]
        self.result.faults.update(names)
        started_at = time.time()
        self.log(f"{time.strftime('%T')} {' + '.join(names)}", end="")
        with ExitStack() as cleanups, ThreadPoolExecutor(len(step)) as pool:
            with self.load.run_peak_load(self.connection_count):
                recoverable_at = max(
                    pool.map(lambda fault: self.inject_fault(fault, cleanups), step))
            self.load.wait_until_selling()
            recovered = time.time()
        pause_s = self.history.get_longest_pause(started_at, recovered)
        self.result.add_step(names, recovered - recoverable_at, pause_s)
        self.log(f": recovered in {recovered - recoverable_at:.1f} s, paused for {pause_s:.1f} s")
        if self.chaos.topology != "single":
            self.chaos.wait_until_redis_healthy()
            self.load.wait_until_selling()
        self.load.repeat_paid_purchases()
        self.history.problems += self.chaos.list_crashes()

    def check_quiescent(self, all_buyers=False):
        self.load.pause()
        self.violations = self.checker.check(all_buyers)
        self.result.checks += 1

    def run_steps(self, steps):
        for node in self.chaos.stack.redis_nodes:
            self.chaos.take_snapshot(node)
        self.load.wait_until_selling()
        for index, step in enumerate(steps):
            # A rebuild would restore, and so hide, a unit that an earlier fault has lost.
            if index and any(fault.kind.rebuilds for fault in step):
                self.check_quiescent()
                if self.violations:
                    return
            if time.monotonic() - self.renewed_at > SCARCE_SALE_LIFETIME_S:
                self.load.replace_scarce_sale()
                self.renewed_at = time.monotonic()
            if index and index % STEPS_PER_DRAW == 0:
                self.load.replace_draw()
            self.load.resume()
            time.sleep(WARM_UP_S)
            self.run_step(step)
        self.check_quiescent(all_buyers=True)

    def collect_result(self):
        result, history = self.result, self.history
        problems = Counter([
            *history.problems, *self.chaos.list_crashes(), *self.chaos.stop_programs()])
        result.problems += [f"{text} (x{count})" for text, count in problems.items()]
        for kind in (*VIOLATION_KINDS, "other"):
            matching = [violation for violation in self.violations if violation.kind == kind]
            result.counts[kind] = sum(violation.size for violation in matching)
            result.problems += [
                f"{kind}: {violation.text}" for violation in matching[:EXAMPLE_COUNT]]
        result.responses.update(history.outcomes)
        if records := self.checker.records:
            result.orders.update(
                "paid late" if row.state == "paid" and row.expired_at <= row.paid_at else row.state
                for row in records.orders.values())
            result.carts = sum(len(row.lines) > 1 for row in records.orders.values())
            result.further_orders = sum("after" in observed.request
                                        for observed in history.accepted.values())
            result.draws = sum(event["type"] == "sale.drawn"
                               for events in records.events.values() for event in events)


def run_schedule(directory, seed, steps, log=print, connection_count=0, **stack_options):
    """Stops at the first check that fails. The servers' logs stay in `directory`."""
    started_at = time.monotonic()
    with ChaosEnvironment(directory, **stack_options) as chaos:
        run = Run(chaos, seed, log, connection_count)
        with run.load:
            try:
                run.run_steps(steps)
            except Exception:
                log()
                run.history.problems.append("the run was aborted, so nothing after its last check "
                                            f"is counted: {traceback.format_exc()}")
        run.collect_result()
    run.result.seconds = time.monotonic() - started_at
    return run.result
