"""Checks a report from `seckill sale draw-report`, and computes the draw's winners.

It uses only the standard library and the definitions in docs/worker.md.
usage: draw_checker.py REPORT   prints the winning entries
"""
import hashlib
import hmac
import json
import sys


class InvalidReport(Exception):
    pass


def compute_entry(order_id):
    return hashlib.sha256(order_id.encode()).hexdigest()


def check_report(report):
    """Raises InvalidReport unless the commitment, the digest and the order of entries are right."""
    seed = bytes.fromhex(report["seed"])
    if hashlib.sha256(seed).hexdigest() != report["commitment"]:
        raise InvalidReport("SHA-256 of seed differs from commitment")
    entries = [entry["entry"] for entry in report["entries"]]
    digest = hashlib.sha256("".join(f"{entry}\n" for entry in sorted(set(entries))).encode())
    if digest.hexdigest() != report["entries_digest"]:
        raise InvalidReport("the digest of entries differs from entries_digest")
    key = hashlib.sha256(seed + digest.digest() + bytes.fromhex(report["randomness"])).digest()
    if entries != sorted(set(entries),
                         key=lambda entry: hmac.digest(key, bytes.fromhex(entry), "sha256")):
        raise InvalidReport("entries is not in ascending order of HMAC")


def list_winners(report):
    """The entries that the stock at the draw serves, in rank order."""
    check_report(report)
    free = {item["item"]: item["stock"] for item in report["items"]}
    winners = []
    for entry in report["entries"]:
        if all(line["quantity"] <= free[line["item"]] for line in entry["lines"]):
            winners.append(entry["entry"])
            for line in entry["lines"]:
                free[line["item"]] -= line["quantity"]
    return winners


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as file:
        print(*list_winners(json.load(file)), sep="\n")
