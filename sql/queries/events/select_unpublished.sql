-- Up to $3 cursors that are behind. $1 is a bit mask of the $2 queues. Random order prevents
-- starvation.
SELECT sale, change, event FROM event_cursors JOIN logs USING (sale)
WHERE last_event > event AND ($1 >> (sale % $2)) & 1 = 1
ORDER BY random() LIMIT $3
