"""Mutation tests: each removes one rule from a copy of the source, and its test must then fail."""
