-- Marks sale $1 for a rebuild. $2 is the epoch found to be invalid, or zero for the current one.
UPDATE sales SET stale_epoch = epoch,
    step = CASE WHEN step IN ('retiring', 'retired') THEN 'new' ELSE step END
WHERE number = $1 AND ($2 = 0 OR ($2 >= epoch AND step NOT IN ('retiring', 'retired')))
