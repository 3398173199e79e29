"""Sales under load and faults, checked against the clients' history. See docs/chaos.md."""
