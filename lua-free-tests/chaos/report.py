"""A run's result, and the tables of one or more. As a program, it adds up saved results."""
import json
import statistics
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from .checker import VIOLATION_KINDS

OVERLAPPING = "several at once"


@dataclass
class Result:
    seed: int
    deployment: str
    seconds: float = 0
    checks: int = 0
    draws: int = 0
    carts: int = 0
    further_orders: int = 0
    faults: Counter = field(default_factory=Counter)
    counts: Counter = field(default_factory=Counter)
    responses: Counter = field(default_factory=Counter)
    orders: Counter = field(default_factory=Counter)
    steps: list = field(default_factory=list)  # (kinds, recovery_s, pause_s)
    problems: list = field(default_factory=list)

    def add_step(self, kinds, recovery_s, pause_s):
        self.steps.append((kinds, round(recovery_s, 2), round(pause_s, 2)))

    def save(self, path):
        path.write_text(json.dumps(vars(self), indent=1))

    @classmethod
    def load(cls, path):
        return cls(**{name: Counter(value) if isinstance(value, dict) else value
                      for name, value in json.loads(path.read_text()).items()})


def describe_deployment(settings, connection_count):
    broker = "RabbitMQ 4" if settings.rabbitmq4 else "RabbitMQ"
    parts = [f"{settings.topology} Redis", broker + " cluster" * (settings.brokers > 1)]
    return ", ".join(parts + [f"{connection_count:,} connections"] * bool(connection_count))


def format_table(header, rows):
    """Returns a Markdown table whose columns also align in a terminal."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row]
             for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)


def sum_counters(results, name):
    return sum((getattr(result, name) for result in results), Counter())


def make_totals_row(label, results):
    counts, responses = sum_counters(results, "counts"), sum_counters(results, "responses")
    pause_s = max((pause for result in results for _, _, pause in result.steps), default=0)
    return [
        label,
        sum(bool(result.problems) for result in results),
        sum_counters(results, "faults").total(),
        responses["order 201"] + responses["order 202"],
        *(counts[kind] for kind in VIOLATION_KINDS), f"{pause_s:.1f} s"]


def format_totals_table(rows, label="seed"):
    return format_table(
        [label, "failed runs", "faults", "accepted orders", *VIOLATION_KINDS, "longest pause"],
        rows)


def format_recovery_table(results):
    times = defaultdict(list)
    for result in results:
        for kinds, *seconds in result.steps:
            times[kinds[0] if len(kinds) == 1 else OVERLAPPING].append(seconds)
    faults = sum_counters(results, "faults")
    rows = []
    for kind in [*sorted(faults), OVERLAPPING]:
        durations = ["-"] * 3
        if times[kind]:
            recoveries, pauses = zip(*times[kind])
            durations = [
                f"{seconds:.1f} s"
                for seconds in (statistics.median(recoveries), max(recoveries), max(pauses))]
        rows.append([kind, faults.get(kind, "-"), len(times[kind]), *durations])
    return format_table(
        ["fault", "injected", "timed", "median recovery", "longest recovery", "longest pause"],
        rows)


def format_traffic(results):
    responses, orders = sum_counters(results, "responses"), sum_counters(results, "orders")
    refused = sum(count for response, count in responses.items()
                  if response.endswith(("all_held", "sold_out", "not_enough_stock")))
    indeterminate = sum(count for response, count in responses.items()
                        if "503" in response or "no response" in response)
    states = ", ".join(f"{count:,} {state}" for state, count in sorted(orders.items()))
    return (
        f"{responses.total():,} requests in {sum(result.seconds for result in results):,.0f} s: "
        f"{refused:,} refused for stock, {indeterminate:,} got 503 or no response, "
        f"{responses['payment 202']:,} notifications acknowledged.\nOrders: {states}. "
        f"Carts: {sum(result.carts for result in results):,}. "
        f"Further orders: {sum(result.further_orders for result in results):,}. "
        f"Draws: {sum(result.draws for result in results)}. "
        f"Checks while quiescent: {sum(result.checks for result in results)}.")


def format_report(results):
    rows = [make_totals_row(str(result.seed), [result]) for result in results]
    if len(results) > 1:
        rows.append(make_totals_row("all", results))
    problems = [f"FAILED, seed {result.seed}: {problem}"
                for result in results for problem in result.problems]
    return "\n\n".join([
        f"Deployment: {results[0].deployment}",
        format_recovery_table(results),
        format_traffic(results),
        format_totals_table(rows), *problems])


def main(paths):
    results_by_deployment = defaultdict(list)
    for result in sorted(map(Result.load, paths), key=lambda result: result.seed):
        results_by_deployment[result.deployment].append(result)
    if not results_by_deployment:
        sys.exit("there are no results yet: run `make chaos`")
    groups = {**results_by_deployment, "all": sum(results_by_deployment.values(), [])}
    totals = format_totals_table([make_totals_row(*group) for group in groups.items()],
                                 "deployment")
    print(*map(format_report, results_by_deployment.values()), totals, sep="\n\n")


if __name__ == "__main__":
    main(map(Path, sys.argv[1:]))
