-- How far the draw of sale $1 has come.
SELECT entries_digest IS NOT NULL AS is_closed, randomness, is_drawn, is_ranked, is_ended
FROM allocation_states WHERE sale = $1
