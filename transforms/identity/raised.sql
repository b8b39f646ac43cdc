-- Everything that the evidence shows to be wrong now. The lifecycle decides what that does to each finding.
WITH troubled AS MATERIALIZED (
    SELECT s.session_no, s.state, s.cause, s.is_stem_right, s.proof, s.journal_path, t.path AS file, s.session, s.session_id, s.label, s.sentinel, s.occurred_at, s.ended_at,
           s.record_file_id, s.record_line, coalesce(s.harness, t.harness) AS harness, coalesce(s.path, t.path) AS path,
           t.first_user_line, t.sentinel AS worn, t.marker_label, t.native_id, t.stem, t.folder, t.dedicated, t.lane,
           t.active_at, t.quoted_lines[list_position(t.quoted, s.sentinel)] AS quoted_line
    FROM transcripts t
    RIGHT JOIN (
        SELECT s.*, b.file_id, b.state, b.cause, b.is_stem_right, b.proof
        FROM sessions s
        JOIN (FROM bindings WHERE state IN ('mismatch', 'missing', 'unlinked') OR session_no IN (SELECT session_no FROM sharing)) b
          USING (session_no)
    ) s USING (file_id)
),
of_sessions AS (
    SELECT 'sentinel_mismatch' AS kind, session, label, harness, occurred_at, cause, path, first_user_line AS line,
           CASE WHEN is_stem_right AND dedicated IS NULL AND first_user_line IS NULL THEN folder END AS dedicated_folder,
           CASE cause
               WHEN 'not_first_marker' THEN 'Its sentinel is only quoted, on line ' || quoted_line || '; the first turn wears '
                   || coalesce(worn, 'no marker')
               WHEN 'wrong_marker' THEN 'The first turn wears ' || worn || coalesce(' (label ' || marker_label || ')', '')
                   || ', not ' || coalesce(sentinel, 'label ' || label)
               WHEN 'no_marker' THEN 'The first turn wears no marker'
               WHEN 'wrong_id' THEN 'The transcript''s own id is ' || native_id || ', not ' || session_id
               WHEN 'wrong_stem' THEN 'The file is named ' || stem || ', not ' || coalesce(label, session_id)
               WHEN 'label_reused' THEN 'The label fits but the time does not: another run used ' || label
               ELSE CASE WHEN lane = 'child' THEN 'The file is a subagent''s or a fork''s, not the run''s own'
                         ELSE 'The file holds no marker or id to test, and its folder is not dedicated to this harness' END
           END AS detail
    FROM troubled WHERE state = 'mismatch'
    UNION ALL BY NAME
    SELECT 'missing_transcript' AS kind, session, label, harness, occurred_at, path,
           CASE WHEN problem IS NULL THEN 'not_found' ELSE 'unreadable' END AS cause,
           'The recorded transcript ' || coalesce(problem, 'is gone') AS detail,
           CASE WHEN problem IS NULL THEN plus_seconds(coalesce(active_at, ended_at), 86400 * (
               SELECT arg_max(days, strlen(pattern)) FROM retention WHERE regexp_matches(path, pattern))) END AS due_at
    FROM troubled LEFT JOIN (SELECT path, problem FROM stored_files WHERE problem IS NOT NULL) USING (path)
    WHERE state = 'missing'
    UNION ALL BY NAME
    SELECT 'unlinked_session' AS kind, session, label, harness, occurred_at, f.path, record_line AS line,
           'The record names no transcript, and none wears its UUID' AS detail
    FROM log_files f JOIN (FROM troubled WHERE state = 'unlinked') ON f.file_id = record_file_id
),
sharers AS (
    SELECT kind, key, session, label, harness, occurred_at, proof,
           CASE WHEN kind = 'shared_source' THEN coalesce(file, path) ELSE located(journal_path) END AS path
    FROM troubled JOIN sharing USING (session_no)
),
shared AS (
    SELECT kind, first(path ORDER BY occurred_at, session) AS path, list(session ORDER BY session) AS sessions,
           coalesce(list(DISTINCT label ORDER BY label) FILTER (label IS NOT NULL), []) AS labels,
           min(harness) AS harness, max(occurred_at) AS occurred_at, count(*) AS count,
           count(DISTINCT path) AS paths, bool_and(regexp_matches(path, scratch_pattern())) AS is_scratch,
           coalesce(list(session) FILTER (proof IN ('sentinel', 'native_id')), list(session) FILTER (proof IS NOT NULL)) AS proven
    FROM sharers GROUP BY kind, key
)
SELECT * EXCLUDE (session, label), session AS subject, [session] AS sessions, list_distinct([label]) AS labels,
       kind <> 'unlinked_session' AND regexp_matches(path, scratch_pattern()) AS is_scratch
FROM of_sessions
UNION ALL BY NAME
SELECT kind, path AS subject, path, sessions, labels, harness, occurred_at, count,
       kind = 'shared_source' AND is_scratch AS is_scratch,
       CASE WHEN kind = 'shared_source' THEN CASE WHEN paths = 1 THEN 'same_path' ELSE 'same_content' END END AS cause,
       CASE WHEN kind = 'shared_source' AND len(proven) = 1 THEN proven[1] END AS owner,
       count || CASE WHEN kind = 'shared_source'
                     THEN ' sessions are on one transcript; ' || coalesce('its proven owner is ' || owner, 'no one owner is proven')
                     ELSE ' sessions name one journal, so one may have overwritten another' END AS detail
FROM shared
UNION ALL BY NAME
SELECT 'orphan_run' AS kind, run AS subject, path, line, list_distinct([label]) AS labels, harness, started_at AS occurred_at,
       coalesce(regexp_matches(transcript, scratch_pattern()), false) AS is_scratch,
       CASE WHEN files = 0 THEN 'never_ended' END AS cause,
       CASE WHEN files = 0 THEN 'The launcher began run ' || run_id || ' and never ended it'
            ELSE 'No session claims this wrapper run' || CASE WHEN files > 1 THEN ' (' || files || ' files)' ELSE '' END END AS detail
FROM orphans
UNION ALL BY NAME
SELECT 'unreadable_lines' AS kind, d.kind || ':' || origin AS subject, count(*) AS count,
       CASE WHEN bool_or(is_lost) THEN 'lost_rows' ELSE d.kind END AS cause, max(generation) AS evidence_generation,
       first(path ORDER BY generation DESC, line) AS path, first(line ORDER BY generation DESC, line) AS line,
       CASE WHEN bool_or(is_lost) THEN '' WHEN count(*) = 1 THEN '1 unreadable line: ' ELSE count(*) || ' unreadable lines, such as: ' END
           || first(reason ORDER BY generation DESC, line) AS detail
FROM damage d GROUP BY d.kind, origin
UNION ALL BY NAME
SELECT 'source_unavailable' AS kind, u.kind || ':' || path AS subject, path, u.kind AS cause,
       'This ' || u.kind || ' source ' || min(u.cause) AS detail
FROM unavailable u GROUP BY u.kind, path;
