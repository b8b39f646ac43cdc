-- The open findings whose subject was examined again in this run. Those no longer raised are resolved.
-- One whose evidence is deleted, out of reach or outside the window is not among them.
WITH open AS MATERIALIZED (SELECT id, kind, subject, sessions, path FROM stored_findings WHERE state <> 'resolved'),
members AS MATERIALIZED (SELECT id, kind, unnest(sessions) AS session FROM open),
states AS (
    SELECT unnest(list_distinct([session, ref_session])) AS session, state, is_unseen, path IS NOT NULL AS has_path
    FROM (FROM sessions WHERE session IN (SELECT session FROM members) OR ref_session IN (SELECT session FROM members))
    JOIN bindings USING (session_no)
),
runs AS MATERIALIZED (FROM open WHERE kind = 'orphan_run')
SELECT id FROM members LEFT JOIN states USING (session)
GROUP BY id, kind
HAVING bool_and(coalesce(
    CASE kind
        WHEN 'journal_collision' THEN state IS NOT NULL
        WHEN 'sentinel_mismatch' THEN NOT is_unseen AND state IN ('bound', 'found')
        WHEN 'missing_transcript' THEN NOT is_unseen AND state IN ('bound', 'found', 'unproven', 'mismatch')
        WHEN 'unlinked_session' THEN NOT is_unseen AND state NOT IN ('unlinked', 'pending')
        ELSE NOT is_unseen AND state NOT IN ('missing', 'pending')
    END, false))
UNION
SELECT id FROM runs
WHERE subject IN (SELECT run FROM unclaimed_runs WHERE is_claimed)
   OR subject IN (SELECT unnest([sentinel, session]) FROM sessions)
   OR subject IN (SELECT unnest([sentinel, 'file:' || path]) FROM transcripts SEMI JOIN bindings USING (file_id))
   OR subject IN (SELECT 'file:' || path FROM transcripts WHERE is_present AND lane <> 'wrapper')
UNION
SELECT id FROM runs JOIN starts ON subject = coalesce(sentinel, run_id)
WHERE run_id IN (SELECT run_id FROM stored_ledger WHERE event = 'session:end' UNION ALL SELECT session FROM sessions)
  AND subject NOT IN (SELECT run FROM unclaimed_runs)
UNION
SELECT id FROM open WHERE kind IN ('unreadable_lines', 'source_unavailable');
