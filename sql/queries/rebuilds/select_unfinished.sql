-- The sales that have a rebuild or retirement step to execute.
SELECT number, name, epoch, oldest_epoch, epoch <= stale_epoch AS is_stale,
    barrier_epoch >= epoch AS barrier_passed, step, load_after > now() AS is_deferred,
    EXISTS (SELECT FROM data_losses WHERE data_losses.name = sales.name) AS has_data_loss,
    (extract(epoch FROM now() - step_at) * 1000)::bigint AS step_age_ms
FROM sales WHERE step <> 'retired' AND (step <> 'open' OR epoch <= stale_epoch)
ORDER BY number
