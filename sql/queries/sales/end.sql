-- Ends sale $1. A repeat keeps the first end time.
UPDATE sales SET ended_at = coalesce(ended_at, now()) WHERE number = $1
