"""A sale's queue: encoding and publishing its messages, and copying those routed to it."""
import contextlib
import secrets
import time

import pika

from .environment import make_unique_name
from .timing import wait_until

PARKED_QUEUE = "seckill.parked"
ID_DIGITS = "0123456789abcdefghjkmnpqrstvwxyz"
ORDERS, PAYMENT, CANCEL, EXPIRE, BARRIER = range(1, 6)
RESERVED = 1


def encode_varint(value):
    """The LEB128 encoding of an unsigned integer."""
    low, high = value & 127, value >> 7
    return bytes([low | 128]) + encode_varint(high) if high else bytes([low])


def encode_order_id(order_id):
    value = sum(ID_DIGITS.index(digit) << 5 * index for index, digit in enumerate(order_id[::-1]))
    return value.to_bytes(20, "big")


def generate_order_id(sale_number):
    value = sale_number << 136 | (get_time_ms() & (1 << 40) - 1) << 96 | secrets.randbits(96)
    return "".join(ID_DIGITS[value >> shift & 31] for shift in range(155, -1, -5))


def get_time_ms():
    return int(time.time() * 1000)


def encode_message(*parts):
    return encode_varint(1) + encode_varint(get_time_ms()) + b"".join(parts)


def encode_pending_order(order_id, buyer, amount=9900, item=0):
    """An order for one unit, as encoded in a hold and in a batch."""
    fields = (0, item, 1, 1, amount, get_time_ms(), 0, len(buyer.encode()))
    return b"".join([encode_order_id(order_id), *map(encode_varint, fields), buyer.encode()])


def encode_reservation_part(epoch, order_id, buyer, amount=9900, item=0):
    """A batch of one order."""
    return b"".join([encode_varint(ORDERS), encode_varint(epoch), encode_varint(1),
                     encode_pending_order(order_id, buyer, amount, item), encode_varint(RESERVED)])


def encode_payment_part(order_id, payment, amount=9900):
    texts = [encode_varint(len(text)) + text
             for text in (b"standard", payment.encode(), b"USD", b"{}")]
    return b"".join([encode_varint(PAYMENT), encode_varint(0), *texts[:2], encode_varint(1),
                     encode_order_id(order_id),
                     encode_varint(amount + 1), texts[2], encode_varint(get_time_ms()), texts[3]])


def encode_cancel_part(order_id, by_operator=False, restock=False):
    return b"".join([encode_varint(CANCEL), encode_order_id(order_id), encode_varint(by_operator),
                     encode_varint(restock)])


class Queue:
    def __init__(self, sale, channel):
        self.sale, self.env, self.channel = sale, sale.env, channel
        self.number = sale.number
        self.name = sale.queue_name
        self.copies = channel.queue_declare("", exclusive=True).method.queue
        for key in (self.name, f"orders.{self.number}.{sale.epoch}"):
            channel.queue_bind(self.copies, "seckill", key)

    def publish(self, body):
        self.channel.basic_publish("seckill", self.name, body,
                                   pika.BasicProperties(delivery_mode=2))

    def read_copies(self):
        """The messages that have gone to the queue since the last call."""
        return list(iter(lambda: self.channel.basic_get(self.copies, auto_ack=True)[2], None))

    def encode_expire_part(self, order_id):
        """What the delay queue will deliver for this order, which must not have had it yet."""
        [(expiry,)] = self.env.run_sql(
            "SELECT id FROM expiries WHERE sale = %s AND position(%s IN orders) > 0",
            self.number, encode_order_id(order_id))
        return encode_varint(EXPIRE) + encode_varint(self.number) + encode_varint(expiry)


@contextlib.contextmanager
def open_queue(sale):
    with sale.env.open_channel() as channel:
        queue = Queue(sale, channel)
        yield queue
        # Deleted implicitly on disconnect, it could make the broker nack the next message.
        channel.queue_delete(queue.copies)


def drain_queue(sale):
    """Returns once every message in the sale's queue has been applied, and Redis shows it.

    That includes the reservations of late payments."""
    env, marker, sale_number = sale.env, make_unique_name("marker"), sale.number
    unknown_order = {"id": generate_order_id(sale_number), "amount": 0, "currency": "USD"}
    env.pay_order(unknown_order, type="payment.failed", payment=marker).expect(202)
    [(last_change,)] = wait_until(lambda: env.run_sql(
        "SELECT last_change FROM logs JOIN payments USING (sale) "
        "WHERE provider = 'standard' AND id = %s AND NOT EXISTS "
        "(SELECT FROM payments WHERE sale = logs.sale AND status = 'pending')", marker))
    applied = sale.format_key("applied")
    wait_until(lambda: int(env.redis.get(applied)) >= last_change)


def list_payments(sale):
    """{payment id: (status, reason)}, as `payments list` gives them, once the queue has drained."""
    drain_queue(sale)
    rows = sale.read_cli_rows("payments", "list", "--sale", sale.name, "--format", "jsonl")
    return {row["payment"]: (row["status"], row["reason"]) for row in rows
            if not row["payment"].startswith("marker-")}


def list_event_types(sale):
    return [event["type"] for event in sale.list_events()]
