SELECT session AS subject, sessions, labels, harness, occurred_at, cause, path, first_user_line AS line,
       regexp_matches(undotted(path), scratch_pattern()) AS is_scratch,
       CASE WHEN is_stem_right AND dedicated IS NULL AND first_user_line IS NULL THEN folder END AS dedicated_folder,
       CASE
           WHEN cause = 'not_first_marker' THEN
               'Its sentinel is only quoted, on line ' || quoted_line
               || '; the first turn wears ' || coalesce(worn, 'no marker')
           WHEN cause = 'wrong_marker' THEN
               'The first turn wears ' || worn || coalesce(' (label ' || marker_label || ')', '')
               || ', not ' || coalesce(sentinel, 'label ' || label)
           WHEN cause = 'no_marker' THEN 'The first turn wears no marker'
           WHEN cause = 'wrong_id' THEN
               'The transcript''s own id is ' || native_id || ', not ' || coalesce(cc_uuid, session_id)
           WHEN cause = 'wrong_stem' THEN 'The file is named ' || stem || ', not ' || coalesce(label, session_id)
           WHEN cause = 'label_reused' THEN 'The label fits but the time does not: another run used ' || label
           WHEN lane = 'child' THEN 'The file is a subagent''s or a fork''s, not the run''s own'
           WHEN damage IS NOT NULL AND first_user_line IS NULL
               THEN 'The file cannot be read from its first line: ' || damage
           ELSE 'The file holds no marker or id to test, and its folder is not dedicated to this harness'
       END AS detail
FROM troubled
LEFT JOIN (SELECT file_id, min(reason) AS damage FROM stored_rejects
           WHERE kind = 'transcript' AND line = 1 GROUP BY ALL) USING (file_id)
WHERE state = 'mismatch';
