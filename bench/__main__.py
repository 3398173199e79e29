"""Measures seckill with wrk on real servers, and ends with an audit."""
import argparse
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from stacklib.settings import StackError

from . import allocation, carts, endpoints, headline, providers, scale
from .bot_share import measure_bot_share
from .full_sale import measure_full_sale
from .long_polls import measure_long_polls
from .target import Target, open_external_target, open_private_target
from .wrk import Load, print_table

PARTS: dict[str, Callable[[Target, Load], endpoints.Rows]] = {
    "drop": lambda target, _: measure_full_sale(target),
    "sell-out": scale.measure_exact_sell_out,
    "routes": endpoints.measure_routes,
    "providers": providers.measure_providers,
    "protocols": endpoints.measure_protocols,
    "connections": scale.measure_connections,
    "sales": scale.measure_sales,
    "rows": scale.measure_rows,
    "big-sale": scale.measure_big_sale,
    "expiry": scale.measure_expiry,
    "entries": allocation.measure_entries,
    "draw": allocation.measure_draw,
    "carts": carts.measure_carts,
    "bots": measure_bot_share,
    "polls": measure_long_polls,
    "soak": scale.measure_soak,
}


def measure_parts(names: list[str], load: Load, port: int) -> None:
    for name in names:
        with open_private_target(port) as target:
            print_table([[name, "Result"], *([*row] for row in PARTS[name](target, load))])
            print(f"Audit: all {target.audit_sales()} sales are clean.\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--wide", nargs="*", choices=PARTS, metavar="PART",
                        help=f"other work than the headline figures: {', '.join(PARTS)}; or all")
    parser.add_argument("--baselines", type=Path,
                        help="a directory of baseline programs to alternate with")
    parser.add_argument("--own", action="store_true",
                        help="measure the test deployment that the SECKILL_* variables name")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=Load.seconds)
    parser.add_argument("--connections", type=int, default=Load.connections)
    parser.add_argument("--port", type=int, default=28100, help="the private stack's base port")
    options = parser.parse_args()
    if min(options.rounds, options.seconds, options.connections) < 1:
        parser.error("--rounds, --seconds and --connections must be at least 1")
    if options.wide is not None and options.own:
        parser.error("--wide kills servers, so it runs only on a private stack")

    baselines = options.baselines and options.baselines.resolve()
    load = Load(options.connections, options.seconds, baselines and baselines / "buyers.lua")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if options.wide is not None:
            measure_parts(options.wide or list(PARTS), load, options.port)
        else:
            headline.measure_rounds(
                lambda: open_external_target()
                if options.own else open_private_target(options.port), load, options.rounds,
                baselines)
    except StackError as error:
        sys.exit(f"bench: {error}")


main()
