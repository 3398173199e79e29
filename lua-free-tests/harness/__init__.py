"""The harness of the black-box tests. See ../README.md."""
from .client import (Client, Connection, Http2Connection, Request, Response, count_outcomes,
                     send_concurrently)
from .environment import Environment, make_unique_name, start_private_stack
from .proxy import Proxy
from .sale import Sale, make_buyers
from .timing import format_time_from_now, parse_time, wait_until

__all__ = ["Client", "Connection", "Environment", "Http2Connection", "Proxy", "Request", "Response",
           "Sale", "count_outcomes", "format_time_from_now", "make_buyers", "make_unique_name",
           "parse_time", "send_concurrently", "start_private_stack", "wait_until"]
