-- A sweep or session that has already happened, but lies past `until`.
FROM (
    SELECT ts FROM stored_sweeps
    UNION ALL SELECT ts FROM stored_ledger WHERE event = 'session:start'
    UNION ALL SELECT coalesce(started_at, recorded_at, ended_at) FROM stored_records WHERE NOT is_ref
    -- A ref is written when its session ends, so it dates only a session that has no record.
    UNION ALL SELECT coalesce(ref.started_at, ref.recorded_at)
              FROM (SELECT session_id FROM stored_records WHERE NOT is_ref) record
              RIGHT JOIN (FROM stored_records WHERE is_ref AND coalesce(started_at, recorded_at) >= $until) ref
                  USING (session_id)
              WHERE record.session_id IS NULL
)
WHERE ts BETWEEN $until AND $now
LIMIT 1;
