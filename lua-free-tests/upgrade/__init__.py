"""Upgrades from each released commit, in mid-sale. Run with `make check-upgrade`."""
