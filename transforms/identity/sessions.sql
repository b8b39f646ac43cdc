-- Of several versions of one record or ref, the one in the most recently written file that is still there stands.
-- One with a path goes before one without, so that a row from `recover` holds wherever it is added.
CREATE OR REPLACE TABLE old_versions AS
SELECT file_id, line, piece
FROM stored_records
SEMI JOIN (SELECT session, is_ref FROM stored_records GROUP BY ALL HAVING count(*) > 1) USING (session, is_ref)
JOIN log_files USING (file_id)
QUALIFY row_number() OVER (
    PARTITION BY session, is_ref ORDER BY is_present DESC, trajectory_path IS NULL, modified_at DESC, path DESC, line DESC, piece DESC) > 1;

CREATE OR REPLACE VIEW versions AS FROM stored_records ANTI JOIN old_versions USING (file_id, line, piece);

-- A ref joins the record with its UUID. A short id recurs, so there the times must agree as well.
CREATE OR REPLACE TABLE refs AS
WITH refs AS MATERIALIZED (FROM versions WHERE is_ref),
records AS NOT MATERIALIZED (FROM versions WHERE NOT is_ref),
pairs AS (
    SELECT ref.session AS ref_session, r.session, 0 AS distance FROM refs ref JOIN records r USING (session)
    UNION ALL
    SELECT ref.session, r.session, 1 FROM refs ref JOIN records r ON r.cc_uuid = ref.session
    UNION ALL
    SELECT ref.session, r.session, 2 + abs(seconds_from(ref.recorded_at, coalesce(r.ended_at, r.recorded_at, r.started_at)))
    FROM (SELECT *, unnest(list_distinct([session_id, label])) AS name FROM refs) ref
    JOIN (SELECT *, unnest(list_distinct([session_id, label])) AS name FROM records) r USING (name)
    WHERE NOT (is_uuid(ref.session_id) AND is_uuid(r.session_id))
      AND coalesce(ref.sentinel = r.sentinel, true) AND coalesce(ref.label = r.label, true)
      AND (ref.sentinel = r.sentinel OR ref.recorded_at IS NULL AND ref.session_id = r.session_id
           OR seconds_from(ref.recorded_at, coalesce(r.started_at, r.recorded_at, r.ended_at))
                  <= CASE WHEN r.started_at IS NULL THEN max_session_seconds() ELSE slack_seconds() END
              AND seconds_from(coalesce(r.ended_at, r.recorded_at, r.started_at), ref.recorded_at) <= grace_seconds()
              AND (r.started_at IS NOT NULL OR coalesce(ref.trajectory_path = r.trajectory_path, true)))
),
nearest AS (
    FROM (FROM pairs QUALIFY row_number() OVER (PARTITION BY ref_session ORDER BY distance NULLS LAST, session) = 1)
    QUALIFY row_number() OVER (PARTITION BY session ORDER BY distance NULLS LAST, ref_session) = 1
)
SELECT refs.*, coalesce(nearest.session, refs.session) AS merged_session
FROM refs LEFT JOIN nearest ON nearest.ref_session = refs.session;

CREATE OR REPLACE TABLE sessions AS
WITH merged AS (
    SELECT coalesce(r.session, ref.session) AS session, ref.session AS ref_session,
           coalesce(r.session_id, ref.session_id) AS session_id,
           coalesce(r.label, ref.label) AS label,
           coalesce(r.cc_uuid, ref.cc_uuid, CASE WHEN is_uuid(ref.session_id) THEN ref.session_id END) AS cc_uuid,
           coalesce(r.sentinel, ref.sentinel) AS sentinel,
           coalesce(r.harness, ref.harness) AS harness,
           coalesce(r.started_at, ref.started_at) AS started_at,
           coalesce(r.ended_at, r.recorded_at, ref.ended_at, ref.recorded_at) AS ended_at,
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
SELECT row_number() OVER () AS session_no, * EXCLUDE (recorded_path, ended_at), located(recorded_path) AS path,
       coalesce(started_at, ended_at) AS occurred_at,
       greatest(started_at, ended_at) AS ended_at,
       -- When its transcript may have begun.
       coalesce(plus_seconds(started_at, -slack_seconds()), plus_seconds(merged.ended_at, -max_session_seconds())) AS earliest,
       CASE WHEN started_at IS NOT NULL AND merged.ended_at IS NOT NULL
            THEN plus_seconds(greatest(started_at, merged.ended_at), slack_seconds())
            ELSE plus_seconds(coalesce(started_at, merged.ended_at), max_session_seconds()) END AS latest,
       label IS NOT NULL OR sentinel IS NOT NULL OR cc_uuid IS NOT NULL OR is_uuid(session_id) AS is_testable
FROM merged
WHERE coalesce(coalesce(started_at, merged.ended_at) < until(), true);

-- Declared parents and children. Where two sessions each name the other, one direction is enough.
CREATE OR REPLACE TABLE kin AS
WITH named AS (
    SELECT session_no, occurred_at, lower(unnest([parent_id, owner_id])) AS other_id, true AS is_child
    FROM sessions WHERE parent_id IS NOT NULL OR owner_id IS NOT NULL
    UNION ALL
    SELECT session_no, occurred_at, unnest(child_ids), false FROM sessions WHERE child_ids IS NOT NULL
),
edges AS MATERIALIZED (
    SELECT DISTINCT CASE WHEN is_child THEN n.session_no ELSE o.session_no END AS child_no,
                    CASE WHEN is_child THEN o.session_no ELSE n.session_no END AS parent_no
    FROM named n
    JOIN (SELECT session_no, occurred_at, unnest([lower(session_id), cc_uuid, lower(label)]) AS other_id FROM sessions) o
      USING (other_id)
    WHERE n.session_no <> o.session_no
      AND (strlen(other_id) > 4 OR abs(seconds_from(n.occurred_at, o.occurred_at)) <= max_session_seconds())
)
FROM edges e
ANTI JOIN edges back ON e.child_no = back.parent_no AND e.parent_no = back.child_no AND e.child_no < e.parent_no;
