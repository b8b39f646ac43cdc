-- One row for each session that had begun by `until`, from its record and its ref.
CREATE OR REPLACE TABLE sessions AS
WITH merged AS (
    SELECT coalesce(r.session, ref.session) AS session, ref.session AS ref_session,
           coalesce(r.session_id, ref.session_id) AS session_id,
           coalesce(r.label, ref.label) AS label,
           coalesce(r.cc_uuid, ref.cc_uuid, CASE WHEN ref.session <> r.session AND is_uuid(ref.session)
               THEN ref.session END)
               AS cc_uuid,
           coalesce(r.sentinel, ref.sentinel) AS sentinel,
           coalesce(r.harness, ref.harness) AS harness,
           coalesce(r.started_at, ref.started_at) AS started_at,
           coalesce(r.ended_at, r.recorded_at, ref.ended_at, ref.recorded_at) AS ended_at,
           coalesce(r.ended_at, ref.ended_at) IS NOT NULL AS has_end_time,
           if(r.session IS NULL, ref.recorded_at, r.recorded_at) AS recorded_at,
           coalesce(r.trajectory_path, ref.trajectory_path) AS recorded_path,
           coalesce(r.journal_path, ref.journal_path) AS journal_path,
           coalesce(r.parent_id, ref.parent_id) AS parent_id,
           coalesce(r.owner_id, ref.owner_id) AS owner_id,
           coalesce(r.child_ids, ref.child_ids) AS child_ids,
           coalesce(r.file_id, ref.file_id) AS record_file_id,
           coalesce(r.line, ref.line) AS record_line
    FROM (FROM versions WHERE NOT is_ref) r
    FULL JOIN refs ref ON r.session = ref.merged_session
)
SELECT row_number() OVER () AS session_no, * EXCLUDE (recorded_path, ended_at, has_end_time),
       located(recorded_path) AS path, located(journal_path) AS journal,
       coalesce(started_at, ended_at) AS occurred_at,
       greatest(started_at, ended_at) AS ended_at,
       -- When its transcript may have begun.
       coalesce(plus_seconds(started_at, -slack_seconds()), plus_seconds(merged.ended_at, -max_session_seconds()))
           AS earliest,
       CASE WHEN has_end_time OR started_at IS NOT NULL AND merged.ended_at IS NOT NULL
            THEN plus_seconds(greatest(started_at, merged.ended_at), slack_seconds())
            ELSE plus_seconds(coalesce(started_at, merged.ended_at), max_session_seconds()) END AS latest,
       label IS NOT NULL OR sentinel IS NOT NULL OR cc_uuid IS NOT NULL OR is_uuid(session_id) AS is_testable
FROM merged
WHERE coalesce(coalesce(started_at, merged.ended_at) < until(), true);
