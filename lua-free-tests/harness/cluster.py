"""Migration of a slot of the stack's Redis Cluster, step by step."""
from stacklib.settings import HOST

from .timing import wait_until


def find_slot_owner(stack, key):
    """The node that owns the slot of `key`, according to the first responsive primary."""
    primary = next(node for node in stack.redis_nodes if not node.frozen and node.is_primary())
    slot = int(primary.call("CLUSTER KEYSLOT", key))
    port = next(int(owner[1]) for first, last, owner, *_ in primary.call("CLUSTER SLOTS")
                if int(first) <= slot <= int(last))
    return next(node for node in stack.redis_nodes if node.ports[0] == port)


class SlotMigration:
    """Begins to move the slot of `key` to another primary."""

    def __init__(self, stack, key):
        self.password = stack.settings.get_secret("redis")
        self.primaries = [node for node in stack.redis_nodes if node.is_primary()]
        self.source = find_slot_owner(stack, key)
        self.target = next(node for node in self.primaries if node is not self.source)
        self.slot = int(self.source.call("CLUSTER KEYSLOT", key))
        self.set_slot(self.target, "IMPORTING", self.source)
        self.set_slot(self.source, "MIGRATING", self.target)

    def set_slot(self, node, subcommand, other):
        node.call("CLUSTER SETSLOT", self.slot, subcommand, other.call("CLUSTER MYID"))

    def move_keys(self, count):
        """Migrates up to `count` keys. Returns False if the slot was empty."""
        keys = self.source.call("CLUSTER GETKEYSINSLOT", self.slot, count)
        if keys:
            self.source.call("MIGRATE", HOST, self.target.ports[0], '"" 0 5000 AUTH',
                             self.password, "KEYS", *keys)
        return bool(keys)

    def finish(self):
        wait_until(lambda: not self.move_keys(100))
        for node in [self.target, *self.primaries]:
            self.set_slot(node, "NODE", self.target)
