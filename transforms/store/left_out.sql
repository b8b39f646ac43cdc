-- A sweep or session that has already happened, but lies past `until`.
FROM (
    SELECT ts FROM stored_sweeps
    UNION ALL SELECT ts FROM stored_ledger WHERE event = 'session:start'
    UNION ALL SELECT coalesce(started_at, recorded_at, ended_at) FROM stored_records
              WHERE NOT is_ref OR session_id NOT IN (SELECT session_id FROM stored_records WHERE NOT is_ref)
)
WHERE ts BETWEEN $until AND $now
LIMIT 1;
