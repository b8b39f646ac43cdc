-- The open findings whose subject was examined again in this run. Those no longer raised are resolved.
-- One whose evidence is deleted, out of reach or outside the window is not among them.
WITH open AS MATERIALIZED (SELECT id, kind, cause, subject, sessions, path, occurred_at FROM chosen_findings
    WHERE state <> 'resolved'),
members AS MATERIALIZED (SELECT id, kind, cause, unnest(sessions) AS session FROM open),
states AS (
    SELECT unnest(list_distinct([session, ref_session])) AS session, state, proof, is_out_of_reach, is_substituted,
           coalesce((proof = 'dedicated_path' OR state = 'unproven') AND is_blank, false) AS is_empty
    FROM (SELECT file_id, is_blank FROM transcripts) RIGHT JOIN bindings USING (file_id)
    JOIN (FROM sessions WHERE session IN (SELECT session FROM members) OR ref_session IN (SELECT session FROM members))
      USING (session_no)
),
runs AS MATERIALIZED (FROM open WHERE kind = 'orphan_run'),
-- For a run that is known by its file's name: that file under each of its names, unless a later run overwrote it.
its_files AS MATERIALIZED (
    SELECT id, occurred_at, f.stem, same.file_id,
           bool_or(occurred_at >= coalesce(same.began_at, same.active_at)) OVER (PARTITION BY id) AS is_untouched
    FROM transcripts same
    JOIN (FROM file_runs JOIN runs USING (subject) WHERE occurred_at BETWEEN born_at AND last_at) f
      ON likeness(same.opening, same.has_conversation, same.stem) = likeness(f.opening, f.has_conversation, f.stem)
)
SELECT id FROM members LEFT JOIN states USING (session)
GROUP BY id, kind
HAVING bool_and(coalesce(
    -- An empty file neither mends a file's content nor brings it back.
    NOT (is_empty AND coalesce(cause IN ('same_content', 'wrong_marker', 'not_first_marker', 'not_found'), false))
    -- The start that showed the reuse may be among the rows that a repair lost.
    AND NOT coalesce(cause = 'label_reused' AND proof = 'dedicated_path' AND EXISTS (FROM damage WHERE is_lost), false)
    AND CASE kind
        WHEN 'journal_collision' THEN state IS NOT NULL
        WHEN 'missing_transcript' THEN NOT is_out_of_reach AND state IN ('bound', 'found', 'unproven', 'mismatch')
        WHEN 'unlinked_session' THEN NOT is_out_of_reach AND state NOT IN ('unlinked', 'pending')
        -- Another file standing in for a deleted one does not make the record right.
        WHEN 'sentinel_mismatch' THEN NOT is_out_of_reach AND NOT is_substituted AND state IN ('bound', 'found')
        WHEN 'shared_source' THEN NOT is_out_of_reach AND NOT is_substituted AND state NOT IN ('missing', 'pending')
    END, false))
UNION
SELECT id FROM runs
WHERE subject IN (SELECT run FROM unclaimed_runs WHERE is_claimed)
   OR subject IN (SELECT unnest([sentinel, session]) FROM sessions)
   OR subject IN (SELECT sentinel FROM transcripts SEMI JOIN bindings USING (file_id))
   OR subject IN (SELECT file_run(folder, stem) FROM transcripts WHERE is_present AND lane <> 'wrapper')
   OR (subject, path) IN (SELECT (t.sentinel, t.path) FROM transcripts t WHERE is_present AND lane = 'child')
UNION
SELECT id FROM (
    -- Where the ledger does not show a later run, the record that names the file may.
    SELECT id, f.file_id, session_no,
           is_uuid(f.stem) OR coalesce(f.occurred_at >= s.earliest, true) AND (
               is_untouched OR s.started_at IS NOT NULL OR seconds_from(f.occurred_at, s.ended_at) < grace_seconds()
           ) AS is_its_session
    FROM sessions s RIGHT JOIN (FROM bindings RIGHT JOIN its_files USING (file_id)) f USING (session_no)
)
GROUP BY id
HAVING coalesce(bool_or(is_its_session) FILTER (session_no IS NOT NULL),
                bool_or(file_id IN (SELECT file_id FROM unclaimed_runs WHERE is_claimed)))
UNION
SELECT id FROM runs JOIN chosen_starts ON subject = coalesce(sentinel, run_id)
WHERE run_id IN (SELECT run_id FROM stored_ledger WHERE event = 'session:end' UNION ALL SELECT session FROM sessions)
  AND subject NOT IN (SELECT run FROM unclaimed_runs)
UNION
SELECT id FROM open WHERE is_about_a_source(kind);
