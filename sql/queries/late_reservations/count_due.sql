SELECT count(*) FROM payments WHERE status = 'pending' AND coalesce(reserve_at <= now(), true)
