-- Advances the cursor of each sale in $1 to change $2 and event $3, never backwards.
UPDATE event_cursors SET change = input.change, event = input.event
FROM unnest($1, $2, $3) AS input (sale, change, event)
WHERE event_cursors.sale = input.sale AND event_cursors.event < input.event
