"""Turns a seed into steps, each of one fault or of several that overlap."""
import random
from dataclasses import dataclass

from .faults import FAULT_KINDS, FaultKind

DEFAULT_OVERLAP = 0.3
STEP_SIZE_MAX = 4
TOPOLOGY_COPIES = 3


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    after_s: float  # From the start of its step.
    seed: int  # For its random choices: the target server, the trigger and the duration.


def list_fault_kinds(topology, brokers):
    """Lists the kinds for this deployment. Those specific to it occur TOPOLOGY_COPIES times."""
    copies = {"": 1, "replicas": TOPOLOGY_COPIES * (topology != "single"),
              "brokers": TOPOLOGY_COPIES * (brokers > 1)}
    return [kind for kind in FAULT_KINDS.values() for _ in range(copies[kind.needs])]


def can_overlap(first, second):
    return first.target != second.target and not (first.is_exclusive or second.is_exclusive)


def make_schedule(seed, count, kind_pool, overlap=DEFAULT_OVERLAP):
    """Concatenates shuffles of `kind_pool`, so a `count` of its length includes every kind.

    `overlap` is the probability that a fault joins the first step that it fits, if there is one.
    """
    rng = random.Random(seed)
    kinds = []
    while len(kinds) < count:
        kinds += rng.sample(kind_pool, len(kind_pool))
    steps = []
    for kind in kinds[:count]:
        candidates = [
            step for step in steps
            if len(step) < STEP_SIZE_MAX and all(can_overlap(fault.kind, kind) for fault in step)]
        if candidates and rng.random() < overlap:
            candidates[0].append(Fault(kind, rng.uniform(0, 1), rng.getrandbits(32)))
        else:
            steps.append([Fault(kind, 0, rng.getrandbits(32))])
    return steps
