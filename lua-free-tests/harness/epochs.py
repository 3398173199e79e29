"""Starting and following a sale's rebuild, and the broker's routes that it changes."""
from .timing import wait_until


def get_rebuild_state(sale):
    """The epoch and the step of the sale's rebuild, as stored in PostgreSQL."""
    return sale.env.run_sql("SELECT epoch, step FROM sales WHERE name = %s", sale.name)[0]


def wait_for_step(sale, epoch, *steps):
    """Waits until an epoch later than `epoch` is at one of `steps`."""
    wait_until(lambda: (state := get_rebuild_state(sale))[0] > epoch and state[1] in steps,
               timeout_s=90, interval_s=0.05)


def start_rebuild(sale):
    """Unlike `sale rebuild`, this leaves every step to the workers. Returns the old epoch."""
    epoch = sale.epoch
    sale.env.redis.delete(sale.format_key("applied"))
    return epoch


def wait_until_reopened(sale, epoch):
    wait_for_step(sale, epoch, "open")
    wait_until(lambda: sale.poll_order("nobody").status == 404)


def get_binding(sale, epoch):
    """The arguments of pika's queue_bind and queue_unbind for that epoch's route."""
    return sale.queue_name, "seckill", f"orders.{sale.number}.{epoch}"
