"""How gate slots become free: by a refusal, and by expiry in large numbers."""
import time

import pytest

from harness import count_outcomes, make_buyers, parse_time, wait_until


def wait_for_token(sale, buyer):
    return wait_until(lambda: (response := sale.request_token(buyer)).status == 200 and response,
                      timeout_s=10).json["token"]


def add_expired_slots(env, sale, buyers):
    for start in range(0, len(buyers), 5000):
        env.redis.zadd(sale.format_key("gate"), dict.fromkeys(buyers[start:start + 5000], 1000))


@pytest.mark.quick
def test_a_refusal_for_stock_frees_the_slot_and_keeps_the_token_valid(env):
    sale = env.create_sale(items=["42=1", "47=1", "48=1"], gate=3, token_ttl="30m")
    tokens = {buyer: wait_for_token(sale, buyer) for buyer in make_buyers(9)}
    sale.request_token("late").expect("409 gate_full")

    responses = [sale.post_order(buyer, item="42", token=token) for buyer, token in tokens.items()]
    assert count_outcomes(responses) == {"202": 1, "409 not_enough_stock": 8}
    sale.post_order("late", item="47", token=wait_for_token(sale, "late")).expect(202)
    sale.post_order("buyer-8", item="48", token=tokens["buyer-8"]).expect(202)
    wait_until(lambda: env.redis.zrange(sale.format_key("gate"), 0, -1) == [b"buyer-0", b"late"])


def test_a_refusal_for_attempts_frees_the_slot(env):
    sale = env.create_sale(stock=1, gate=1, max_attempts=1, token_ttl="30m")
    token = wait_for_token(sale, "alice")
    order = sale.post_order("alice", token=token).expect(202)
    sale.wait_for_order("alice", state="unpaid")
    sale.cancel_order("alice", order["id"]).expect(202)
    sale.wait_for_order("alice", state="cancelled")

    sale.post_order("alice", token=token).expect("409 attempts_exhausted")
    sale.post_order("bob", token=wait_for_token(sale, "bob")).expect(202)


def test_a_request_removes_a_bounded_number_of_expired_slots(env):
    slot_count = 50_000
    sale = env.create_sale(stock=slot_count, gate=1)
    gate = sale.format_key("gate")
    add_expired_slots(env, sale, make_buyers(slot_count))

    assert count_outcomes(sale.request_tokens(make_buyers(100, "new"))) == {"200": 100}
    assert env.redis.zcard(gate) == slot_count
    assert env.redis.ttl(gate) == -1, "Redis frees an expired key in one blocking step"

    renewed = sale.request_token("buyer-9999").expect(200)
    assert parse_time(renewed["expires_at"]) > time.time() + 60

    env.run_cli("sale", "set", sale.name, "--stock", 200)
    sale.wait_for_status(stock=200)
    wait_for_token(sale, "after the change")
    assert env.redis.zcard(gate) > slot_count - 10


def test_the_count_stays_exact_among_expired_slots(env):
    sale = env.create_sale(stock=40, gate=1)
    assert count_outcomes(sale.request_tokens(make_buyers(10, "early"))) == {"200": 10}
    add_expired_slots(env, sale, make_buyers(30))

    responses = sale.request_tokens(make_buyers(200)[::-1])
    assert count_outcomes(responses) == {"200": 30, "409 gate_full": 170}
    assert env.redis.zcount(sale.format_key("gate"), time.time() * 1000, "+inf") == 40
