-- Brings a retired sale back if it is no longer over or sold out.
UPDATE sales SET step = 'new', stale_epoch = epoch
WHERE number = $1 AND step IN ('retiring', 'retired')
    AND coalesce(least(ended_at, ends_at), 'infinity') > now()
    AND EXISTS (SELECT FROM items WHERE sale = number AND stock > paid)
