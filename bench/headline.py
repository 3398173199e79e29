"""The headline figures, alone or alternating with the baseline programs."""
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from statistics import median

from stacklib.server import run_command

from .wrk import Load, Result, measure_store_rate, post_as_buyers, print_table
from .target import Target

BUYERS_PER_SECOND = 150_000
PROCESSES = ("nginx", "redis", "rabbitmq", "worker", "postgres", "wrk")

# Measurement name: (label, the baseline's measurement name, format spec of both).
ROWS = {
    "stored": ("Orders stored a second", "pipeline stored", ",.0f"),
    "accepted": ("Orders accepted with 202 a second", "nginx-lua accept", ",.0f"),
    "p99": ("p99 of those responses, ms", "pipeline accept p99", ".1f"),
    "gate": ("Refusals a second, full gate", "nginx-floor flood", ",.0f"),
    "sold": ("Refusals a second, sold out, no gate", "nginx-floor flood", ",.0f"),
    "alone": ("One buyer alone, ms to 202", "pipeline alone", ".3f"),
    "events": ("Shop events caught up after, s", "", ".1f"),
}


class Measurements:
    def __init__(self) -> None:
        self.values: dict[str, list[float]] = defaultdict(list)
        self.audit_count = 0

    def add_sample(self, name: str, value: float, result: Result | None = None) -> None:
        self.values[name].append(value)
        for process, cost in (result.cpu_us if result else {}).items():
            self.values[f"{name} {process}"].append(cost)

    def format_median(self, name: str, format_spec: str) -> str:
        return format(median(self.values[name]), format_spec) if name in self.values else ""


def create_exhausted_sale(target: Target, load: Load, route: str, gate: object) -> str:
    """Returns the path of `route`, whose only unit or slot a buyer outside the load holds."""
    path = f"sales/{target.create_sale(1, '--token-ttl', '1h', gate=gate)}/{route}"
    winner = target.run_cli("buyer-token", "winner").strip().encode()
    post_as_buyers(target, replace(load, connections=1, seconds=1), path, [winner])
    return path


def measure_product(target: Target, load: Load, measurements: Measurements) -> None:
    buyer_tokens = target.get_buyer_tokens(load.seconds * BUYERS_PER_SECOND)
    for name, route, gate in (("gate", "token", 1), ("sold", "order", "off")):
        path = create_exhausted_sale(target, load, route, gate)
        result = post_as_buyers(target, load, path, buyer_tokens).check_refusals(refused=True)
        measurements.add_sample(name, result.rate, result)

    path = f"sales/{target.create_sale(len(buyer_tokens))}/order"
    result = post_as_buyers(target, replace(load, connections=1), path, buyer_tokens)
    measurements.add_sample("alone", 1000 / result.check_refusals(refused=False).rate, result)
    target.wait_for_events()

    sale = target.create_sale(len(buyer_tokens))
    result = post_as_buyers(target, load, f"sales/{sale}/order", buyer_tokens)
    measurements.add_sample("stored", measure_store_rate(target, result, sale, len(buyer_tokens)),
                            result)
    measurements.add_sample("accepted", result.rate)
    measurements.add_sample("p99", result.p99_ms)
    measurements.add_sample("events", target.wait_for_events() - result.started - load.seconds)
    measurements.audit_count += target.audit_sales()


def measure_baselines(directory: Path, load: Load, measurements: Measurements) -> None:
    def run_baselines(connections: int, *names: str) -> list[tuple[str, str, str, str]]:
        output = run_command([directory / "run", *names], env={
            **os.environ, "CONNECTIONS": str(connections), "SECONDS_PER_RUN": str(load.seconds)})
        return re.findall(r"^(\S+) +(\w+) +(\d+) \S+(?: +p99 +([\d.]+))?", output, re.MULTILINE)

    for program, workload, rate, p99_ms in run_baselines(load.connections):
        measurements.add_sample(f"{program} {workload}", float(rate))
        measurements.add_sample(f"{program} {workload} p99", float(p99_ms or 0))
    for _, workload, rate, _ in run_baselines(1, "pipeline"):
        if workload == "accept":
            measurements.add_sample("pipeline alone", 1000 / float(rate))


def print_report(measurements: Measurements, compared: bool) -> None:
    processes = [name for name in PROCESSES if f"stored {name}" in measurements.values]
    rows = [["Work", "seckill", *(["Baseline", "Its figure", "Ratio"] if compared else []),
             *(f"{name} µs" for name in processes)]]
    for name, (label, baseline, format_spec) in ROWS.items():
        row = [label, measurements.format_median(name, format_spec)]
        if compared and baseline:
            ratio = median(measurements.values[name]) / median(measurements.values[baseline])
            row += [
                baseline.split()[0],
                measurements.format_median(baseline, format_spec), f"{ratio:.2f}x"]
        elif compared:
            row += [""] * 3
        rows.append(
            row + [measurements.format_median(f"{name} {process}", ".1f") for process in processes])
    print_table(rows)
    print(f"Audit: all {measurements.audit_count} sales are clean.")


def measure_rounds(open_target: Callable[[], AbstractContextManager[Target]], load: Load,
                   rounds: int, baselines: Path | None) -> None:
    """The product and the baselines each run on fresh servers, never concurrently."""
    measurements = Measurements()
    for number in range(1, rounds + 1):
        if baselines:
            measure_baselines(baselines, load, measurements)
        with open_target() as target:
            measure_product(target, load, measurements)
        latest = [f"{name} {measurements.values[name][-1]:g}"
                  for product_name, (_, baseline, _) in ROWS.items()
                  for name in (product_name, baseline) if name in measurements.values]
        print(f"Round {number}:", ", ".join(latest), file=sys.stderr)
    print_report(measurements, compared=baselines is not None)
