"""Benchmarks on real servers. docs/performance.md has the method and the figures."""
