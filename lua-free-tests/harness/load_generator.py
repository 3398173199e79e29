"""Background purchase load that records every response."""
import itertools
import threading
import time
from typing import NamedTuple

from .client import Response, count_outcomes
from .environment import make_unique_name
from .timing import wait_until


class Sample(NamedTuple):
    buyer: str
    sent_at: float
    elapsed_s: float
    response: Response


class LoadGenerator:
    """Every purchase is by a new buyer, on a new connection. A broken connection fails the test."""

    def __init__(self, sale, threads=2, interval_s=0.02):
        self.sale = sale
        self.interval_s = interval_s
        self.samples = []
        self.errors = []
        self.stopping = threading.Event()
        self.threads = [threading.Thread(target=self.run_loop) for _ in range(threads)]

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        for thread in self.threads:
            thread.join()
        assert not self.errors

    def run_loop(self):
        prefix = make_unique_name("load")
        for number in itertools.count():
            buyer, sent_at = f"{prefix}-{number}", time.monotonic()
            try:
                response = self.sale.post_order(buyer)
                self.samples.append(Sample(buyer, sent_at, time.monotonic() - sent_at, response))
            except OSError as error:
                self.errors.append(error)
            if self.stopping.wait(self.interval_s):
                return

    def wait_for_status(self, status, count=1, timeout_s=30):
        """Waits until `count` new purchases get `status`. Returns the seconds until the first."""
        now = time.monotonic()

        def get_delays():
            delays = [sample.sent_at + sample.elapsed_s - now for sample in list(self.samples)
                      if sample.sent_at >= now and sample.response.status == status]
            return len(delays) >= count and delays

        return min(wait_until(get_delays, timeout_s))

    @property
    def outcomes(self):
        return set(count_outcomes(sample.response for sample in self.samples))

    def assert_accepted_orders_stored(self):
        """Every 202 is a live order of that buyer in PostgreSQL, once the sale is quiescent."""
        self.sale.run_audit()
        stored = {(order["buyer"], order["id"]) for order in self.sale.export_live_orders()}
        accepted = {(sample.buyer, sample.response.json["id"]) for sample in self.samples
                    if sample.response.status == 202}
        assert accepted and accepted - stored == set()
