"""The cost of an order by its number of lines, and by the number of items in its sale."""
import json

from stacklib.settings import StackError

from .endpoints import Rows
from .target import Target, wait_until
from .wrk import Load, replay_requests


def measure_orders(target: Target, load: Load, item_count: int, line_count: int) -> str:
    """The rate from the first request to the last row, and the servers' CPU time per order."""
    sale = target.create_sale(1_000_000, "--max-lines", line_count, "--max-quantity", line_count)
    target.run_cli("sale", "set", sale, "--rename-item", "default=item-0",
                   *(f"--item=item-{index}=1000000@1.00" for index in range(1, item_count)))
    bodies = [json.dumps({"lines": [{"item": f"item-{(first + offset) % item_count}"}
                                    for offset in range(line_count)]}).encode()
              for first in range(item_count)]
    buyer_tokens = target.get_buyer_tokens(load.seconds * 150_000)
    result = replay_requests(target, load, (
        target.encode_request("POST", f"sales/{sale}/order", token, bodies[index % item_count])
        for index, token in enumerate(buyer_tokens))).check_refusals(False)
    if result.requests > len(buyer_tokens):
        raise StackError(f"{result.requests} requests for {len(buyer_tokens)} buyers have repeats")
    done = wait_until(lambda: target.count_units("unpaid", sale) >= result.requests * line_count,
                      "the orders")
    target.wait_for_events()
    result.record_cpu_usage(target)
    cpu_us = sum(time_us for name, time_us in result.cpu_us.items() if name != "wrk")
    return f"{result.requests / (done - result.started):,.0f} stored a second, {cpu_us:.0f} µs each"


def measure_carts(target: Target, load: Load) -> Rows:
    return [(f"{line_count}-line orders, {item_count:,}-item sale",
             measure_orders(target, load, item_count, line_count))
            for item_count, line_count in [(1, 1), (3, 3), (1000, 1), (1000, 3)]]
