"""A run's 200 ports: the session's stack at +0, extra servers at +60, a second stack at +100."""
import functools
import itertools
import os
import random

from stacklib.server import is_port_free

PORT_COUNT = 200
SECOND_STACK_OFFSET = 100
EXTRA_OFFSETS = range(60, SECOND_STACK_OFFSET)
offset_cycle = itertools.cycle(EXTRA_OFFSETS)


@functools.cache
def get_base_port():
    if configured := os.environ.get("SECKILL_TEST_PORT"):
        return int(configured)
    # Below the ports that the kernel gives to outgoing connections.
    # Two shards that start together choose from different ranges.
    shard = int(os.environ.get("SECKILL_TEST_SHARD", 0))
    bases = list(range(10000, 20000, PORT_COUNT))[shard::2]
    random.shuffle(bases)
    return next(base for base in bases if all(map(is_port_free, range(base, base + PORT_COUNT))))


def find_free_port():
    for offset in itertools.islice(offset_cycle, len(EXTRA_OFFSETS)):
        if is_port_free(get_base_port() + offset):
            return get_base_port() + offset
    raise AssertionError("every port for extra servers is in use")
