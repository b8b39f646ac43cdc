-- What the report counts: a row for each session, and one for each transcript.
CREATE OR REPLACE VIEW all_outcomes WITH (defer_binding) AS
FROM stored_outcomes WHERE NOT is_reached(key)
UNION ALL BY NAME
SELECT key_of(session) AS key, coalesce(s.harness, t.harness, 'unknown') AS harness, b.state, b.proof,
       t.are_writes_readable IS NOT TRUE OR b.state = 'mismatch' AS are_writes_unreadable
FROM bindings b JOIN sessions s USING (session_no) LEFT JOIN transcripts t USING (file_id)
UNION ALL BY NAME
-- A transcript with no time of its own is placed by its mtime, except that the present takes in all of them.
SELECT path_key(path) AS key, lane, reason, has_token
FROM counted_transcripts
WHERE (coalesce(began_at, modified_at) < until() OR began_at IS NULL AND is_current())
  AND coalesce(coalesce(began_at, modified_at) >= since(), true);
