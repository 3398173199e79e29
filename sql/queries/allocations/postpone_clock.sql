-- Records that a `clock` part with the time $2 was sent for sale $1.
UPDATE allocations SET clock_sent_at = $2 WHERE sale = $1
