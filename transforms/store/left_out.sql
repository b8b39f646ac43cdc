-- A sweep or session that has already happened, but lies past `until`.
CREATE OR REPLACE MACRO is_left_out(moment) AS moment BETWEEN until() AND clock();

WITH late AS MATERIALIZED (
    SELECT session_id, is_ref FROM stored_records WHERE is_left_out(coalesce(started_at, recorded_at, ended_at))
)
SELECT 1 FROM stored_sweeps WHERE is_left_out(ts)
UNION ALL SELECT 1 FROM starts WHERE is_left_out(started_at)
-- A ref is written when its session ends, so it dates only a session that has no record.
UNION ALL SELECT 1 FROM (SELECT session_id FROM stored_records WHERE NOT is_ref) record
          RIGHT JOIN late USING (session_id)
          WHERE NOT late.is_ref OR record.session_id IS NULL
LIMIT 1;
