-- Tries the four proofs on each session and candidate file, and says why where none holds.
CREATE OR REPLACE TABLE tried AS
WITH of_children AS MATERIALIZED (
    SELECT c.*, parent_no FROM candidates c JOIN kin ON child_no = session_no WHERE is_recorded
),
pairs AS (
    SELECT *, session_no AS identity_no, file_id AS examined_id FROM candidates
    -- A declared child may be recorded on its parent's transcript, or on the file of a subagent of that transcript.
    UNION ALL
    SELECT *, file_id FROM of_children
    UNION ALL
    SELECT c.* EXCLUDE (parent_id), parent.file_id
    FROM (FROM transcripts WHERE lane <> 'child') parent
    JOIN (SELECT c.*, lower(parent_id) AS parent_id FROM transcripts JOIN of_children c USING (file_id)) c
      ON parent.native_id = c.parent_id
),
reused AS (
    SELECT DISTINCT identity_no, s.file_id, true AS is_label_reused
    FROM chosen_starts st
    JOIN (
        SELECT p.*, s.label, s.session_id, s.started_at, s.ended_at
        FROM sessions s
        JOIN (SELECT identity_no, file_id, stem, modified_at
              FROM pairs JOIN (FROM transcripts WHERE dedicated IS NOT NULL) USING (file_id)) p
          ON s.session_no = p.identity_no AND s.label = p.stem
    ) s USING (label)
    WHERE st.started_at > s.ended_at AND st.started_at <= s.modified_at AND st.run_id IS DISTINCT FROM s.session_id
      AND coalesce(abs(seconds_from(st.started_at, s.started_at)) > skew_seconds(), true)
),
tested AS (
    SELECT p.session_no, p.file_id, p.is_recorded, p.identity_no <> p.session_no AS is_via_parent,
           p.is_recorded OR t.is_present AS is_present, t.began_at, t.modified_at,
           is_any_source_unavailable() AND regexp_matches(t.path, unavailable_pattern()) AS is_unseen,
           -- A subagent or fork carries its parent's marker and id, and never competes for them.
           t.lane <> 'child' OR is_via_parent AS may_compete,
           coalesce(t.sentinel <> s.sentinel, false) AS is_vetoed,
           coalesce(t.stem = s.label OR s.session_id IN (t.stem, as_id(t.stem)), false) AS is_stem_right,
           coalesce(t.stem = s.label AND is_label_reused, false) AS is_reused,
           CASE
               WHEN is_vetoed THEN NULL
               WHEN may_compete AND (t.sentinel = s.sentinel OR t.marker_run_id = s.session_id) THEN 'sentinel'
               WHEN strlen(t.native_id) > 4 AND t.native_id IN (lower(s.session_id), s.cc_uuid)
                    AND (may_compete OR t.native_id IS DISTINCT FROM lower(t.parent_id))
                    OR is_via_parent AND lower(t.parent_id) IN (s.session_id, s.cc_uuid) THEN 'native_id'
               WHEN t.dedicated IN (s.harness, '*') AND is_stem_right AND NOT is_reused
                    AND (p.is_recorded OR t.stem IS DISTINCT FROM s.label
                        OR coalesce(t.modified_at >= s.earliest, true))
                   THEN 'dedicated_path'
               WHEN may_compete AND t.marker_label = s.label AND t.began_at BETWEEN s.earliest AND s.latest THEN 'label'
           END AS proof,
           CASE
               WHEN proof IS NOT NULL THEN NULL
               WHEN s.sentinel IS DISTINCT FROM t.sentinel AND list_contains(t.quoted, s.sentinel)
                   THEN 'not_first_marker'
               WHEN is_vetoed THEN 'wrong_marker'
               WHEN t.dedicated IN (s.harness, '*') THEN CASE WHEN is_reused THEN 'label_reused' ELSE 'wrong_stem' END
               WHEN t.lane = 'child' THEN 'no_proof'
               WHEN t.marker_label = s.label THEN 'label_reused'
               WHEN t.sentinel IS NOT NULL AND s.label IS NOT NULL THEN 'wrong_marker'
               WHEN t.first_user_line IS NOT NULL AND t.sentinel IS NULL
                    AND (s.sentinel IS NOT NULL OR s.label IS NOT NULL AND s.cc_uuid IS NULL) THEN 'no_marker'
               WHEN t.native_id IS NOT NULL AND (s.cc_uuid IS NOT NULL OR is_uuid(s.session_id) AND NOT is_stem_right)
                   THEN 'wrong_id'
               ELSE 'no_proof'
           END AS cause,
           p.is_moved AND NOT s.is_testable AS is_same_file
    FROM sessions s
    JOIN pairs p ON s.session_no = p.identity_no
    JOIN transcripts t ON t.file_id = p.examined_id
    LEFT JOIN reused ON reused.identity_no = p.identity_no AND reused.file_id = p.file_id
)
SELECT * EXCLUDE (may_compete, is_reused, is_same_file) FROM tested
WHERE is_recorded OR proof IS NOT NULL OR is_same_file;
