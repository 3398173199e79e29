"""Faults and settings inside RabbitMQ."""
import contextlib
import json


@contextlib.contextmanager
def suspend_queue(env, name):
    """Suspends a quorum queue's process on a single broker, so that it confirms nothing."""
    env.stack.run_rabbitmqctl("eval", f"sys:suspend('%2F_{name}').")
    try:
        yield
    finally:
        env.stack.run_rabbitmqctl("eval", f"sys:resume('%2F_{name}').")


@contextlib.contextmanager
def apply_policy(env, pattern, **definition):
    """Applies a policy to the queues that match `pattern`, such as max_length=10."""
    keys = {name.replace("_", "-"): value for name, value in definition.items()}
    env.stack.run_rabbitmqctl("set_policy", "--apply-to", "queues", "test", pattern,
                              json.dumps(keys))
    try:
        yield
    finally:
        env.stack.run_rabbitmqctl("clear_policy", "test")


def create_sale_on_each_queue(env, **flags):
    """Four sales, in the order of their queues."""
    sales = sorted((env.create_sale(**flags) for _ in range(4)), key=lambda sale: sale.queue_name)
    assert len({sale.queue_name for sale in sales}) == 4
    return sales
