-- The expiries that the sweep must send.
SELECT sale, id FROM unheld_expiries WHERE sweep_at <= now() ORDER BY sweep_at LIMIT 4096
