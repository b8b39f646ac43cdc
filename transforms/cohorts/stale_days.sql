-- The days whose cached judgement new evidence could change.
WITH new_starts AS MATERIALIZED (
    SELECT label, run_id FROM stored_ledger WHERE generation > cache_generation() AND event = 'session:start'
)
SELECT day FROM stored_sweeps WHERE generation > cache_generation()
UNION SELECT day FROM stored_tallies WHERE session IN (SELECT hash(run_id) FROM new_starts)
UNION SELECT day FROM stored_tallies WHERE consults_label AND label IN (SELECT label FROM new_starts);
