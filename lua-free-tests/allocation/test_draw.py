"""The draw: its published values, its winners, and that it runs once and never early."""
import json
import random
from datetime import datetime

import psycopg2
import pytest

from harness import count_outcomes, make_buyers, wait_until
from harness.draw_checker import InvalidReport, check_report, compute_entry, list_winners
from harness.queue import drain_queue, list_event_types, open_queue
from harness.ranked import close_draw, create_draw, get_states, place_order, read_draw_report

RANDOMNESS = "00112233445566778899aabbccddeeff"


def enter_draw(sale, count):
    assert count_outcomes(sale.post_orders(make_buyers(count))) == {"201": count}
    drain_queue(sale)


def show_draw(sale):
    return json.loads(sale.env.run_cli("sale", "show", sale.name, "--json").stdout)["draw"]


def list_served_entries(sale):
    return {compute_entry(order["id"]) for order in sale.export_orders() if order["pay_by"]}


def test_an_independent_checker_reproduces_the_winners(env):
    sale = create_draw(env, items=["S=7", "M=20", "L=50"], max_quantity=3)
    generator = random.Random(1)
    responses = env.http.send_concurrently(
        sale.make_order_request(buyer, item=generator.choice("SSSSSSMMMMMML"),
                                quantity=generator.randint(1, 3)) for buyer in make_buyers(200))
    assert count_outcomes(responses) == {"201": 200}
    commitment = show_draw(sale)["commitment"]
    close_draw(sale)
    report = read_draw_report(sale)

    assert {entry["entry"] for entry in report["entries"]} == {
        compute_entry(response.json["id"]) for response in responses}
    assert (report["commitment"], report["randomness"]) == (commitment, "")
    assert set(list_winners(report)) == list_served_entries(sale)
    assert [entry["entry"] for entry in report["entries"]] == [
        compute_entry(order["id"])
        for order in sorted(sale.export_orders(), key=lambda order: order["draw_rank"])]
    assert "buyer" not in json.dumps(report)
    [event] = [event for event in sale.list_events() if event["type"] == "sale.drawn"]
    assert event["data"]["draw"] == show_draw(sale) == {
        key: report[key] for key in ("at", "commitment", "entries_digest", "seed", "randomness")}

    for tampered in ({"seed": "00" * 32}, {"randomness": "00"}, {"entries": report["entries"][1:]},
                     {"entries": report["entries"][::-1]}):
        with pytest.raises(InvalidReport):
            check_report({**report, **tampered})


@pytest.mark.quick
def test_the_draw_runs_at_its_time_and_returned_units_follow_its_ranks(env):
    sale = create_draw(env, stock=1, draw_at="+2s")
    orders = {buyer: place_order(sale, buyer) for buyer in "abcd"}
    sale.cancel_order("d", orders.pop("d")["id"]).expect(202)
    draw = show_draw(sale)
    assert (draw["seed"], draw["entries_digest"], list_event_types(sale)) == (None, None, [])
    assert env.run_cli("sale", "draw-report", sale.name, check=False).returncode == 4

    buyers = {compute_entry(order["id"]): buyer for buyer, order in orders.items()}
    ranked = [buyers[entry["entry"]] for entry in read_draw_report(sale)["entries"]]
    orders["late"] = place_order(sale, "late")
    assert sorted(ranked) == ["a", "b", "c"]
    assert datetime.fromisoformat(sale.list_events()[0]["timestamp"]) >= datetime.fromisoformat(
        draw["at"])
    assert [response.json["position"] for response in sale.poll_orders([*ranked, "late"])] == [
        None, 1, 2, 3]
    for buyer in [*ranked, "late"]:
        sale.wait_for_order(buyer, state="unpaid")
        sale.cancel_order(buyer, orders[buyer]["id"]).expect(202)


def test_entries_in_a_backlog_take_part_and_later_orders_do_not(env):
    sale = create_draw(env, stock=2)
    with env.freeze_temporarily("worker"):
        assert count_outcomes(sale.post_orders(make_buyers(5))) == {"201": 5}
        close_draw(sale)
        wait_until(lambda: (status := sale.get_status())["now"] > status["draw"]["at"])
        sale.post_order("late").expect(201)
    assert len(read_draw_report(sale)["entries"]) == 5
    sale.wait_for_order("late", state="waiting", position=4)


def test_an_external_draw_closes_and_then_waits_for_its_randomness(env):
    sale = create_draw(env, stock=2, draw_randomness="external")

    def run_draw(randomness):
        return env.run_cli("sale", "draw", sale.name, "--randomness", randomness, check=False)

    enter_draw(sale, 6)
    assert "open for entries" in run_draw(RANDOMNESS).stderr
    close_draw(sale)
    digest = wait_until(lambda: show_draw(sale)["entries_digest"])
    sale.cancel_order("buyer-0", sale.poll_order("buyer-0").json["id"]).expect(202)
    place_order(sale, "late")
    assert show_draw(sale)["seed"] is None and "unpaid" not in get_states(sale).values()
    assert "--randomness" in env.run_cli("sale", "draw-report", sale.name, check=False).stderr

    for invalid in ("", "00ff", RANDOMNESS + "0", "0x" + RANDOMNESS, "00" * 129):
        assert run_draw(invalid).returncode == 2
    assert [run_draw(value).returncode
            for value in (f" {RANDOMNESS.upper()}\n", RANDOMNESS, "ff" * 16)] == [0, 0, 4]
    report = read_draw_report(sale)
    check_report(report)
    assert (report["entries_digest"], report["randomness"]) == (digest, RANDOMNESS)
    states = get_states(sale)
    assert len(report["entries"]) == 6
    assert (states["buyer-0"], states["late"]) == ("cancelled", "waiting")
    assert list(states.values()).count("unpaid") == 2
    with pytest.raises(psycopg2.IntegrityError, match="cannot be changed"):
        env.run_sql("UPDATE allocations SET randomness = '' WHERE sale = %s", sale.number)


def test_a_paused_draw_is_drawn_but_serves_nobody_until_resumed(env):
    sale = create_draw(env, stock=2)
    enter_draw(sale, 4)
    env.run_cli("sale", "pause", sale.name)
    close_draw(sale)
    report = read_draw_report(sale)
    assert set(get_states(sale).values()) == {"waiting"}
    env.run_cli("sale", "resume", sale.name)
    assert set(list_winners(report)) == list_served_entries(sale)


def test_a_sale_that_ends_first_has_no_draw(env):
    sale = create_draw(env, stock=2)
    enter_draw(sale, 4)
    env.run_cli("sale", "end", sale.name)
    close_draw(sale)
    assert set(get_states(sale).values()) == {"lost"}
    assert "ended before" in env.run_cli("sale", "draw-report", sale.name, check=False).stderr
    assert show_draw(sale)["seed"] is None


@pytest.mark.heavy
def test_a_draw_runs_once_with_two_workers_a_crash_a_redelivery_and_a_rebuild(env):
    sale = create_draw(env, stock=2500)
    for start in range(0, 4500, 500):
        responses = sale.post_orders(make_buyers(500, f"from-{start}"))
        assert count_outcomes(responses) == {"201": 500}
    drain_queue(sale)
    with open_queue(sale) as queue, env.connect_postgres() as connection:
        # The last transaction of the draw cannot commit while this trigger's lock is held.
        connection.cursor().execute("SELECT pg_advisory_lock(%s)", [sale.number])
        env.run_sql("""
            CREATE FUNCTION block_ranking() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN PERFORM pg_advisory_xact_lock(NEW.sale); RETURN NEW; END';
            CREATE TRIGGER block_ranking BEFORE UPDATE OF ranked_at ON allocations
            FOR EACH ROW EXECUTE FUNCTION block_ranking()""")
        try:
            close_draw(sale)
            wait_until(lambda: env.run_sql(
                "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND objid = %s",
                sale.number))
            env.kill_service("worker")
            for message in queue.read_copies() * 2:
                queue.publish(message)
        finally:
            connection.cursor().execute("SELECT pg_advisory_unlock_all()")
            connection.commit()
            env.run_sql("DROP FUNCTION block_ranking CASCADE")
    assert env.run_sql("SELECT 1 FROM orders WHERE sale = %s AND rank = 4294967296", sale.number)
    env.start_worker()
    env.start_service("worker")
    env.run_cli("sale", "rebuild", sale.name)

    assert set(list_winners(read_draw_report(sale))) == list_served_entries(sale)
    event_types = list_event_types(sale)
    assert (event_types.count("sale.drawn"), event_types.count("order.created")) == (1, 2500)


@pytest.mark.parametrize("flags, message", [
    (dict(allocation="raffle"), "--allocation: \"raffle\" is not one of its values"),
    (dict(draw_at=None), "--draw-at: is required"),
    (dict(draw_at="30s"), "+30s"),
    (dict(starts="2020-01-01T00:00Z"), "is in the past"),
    (dict(starts="2090-01-01T00:00Z", ends="2090-01-01T01:00Z"), "before the end"),
    (dict(gate=5), "--gate: a draw has no gate"),
    (dict(allocation="queue"), "--draw-at: is only for"),
    (dict(allocation=None, draw_at=None, draw_randomness="external"), "--draw-randomness: is only"),
])
def test_contradictory_flags_are_refused(env, flags, message):
    with pytest.raises(AssertionError, match="exit 2") as error:
        create_draw(env, **flags)
    assert message in str(error.value)
