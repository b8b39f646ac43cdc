-- Runs that no session claims. A run is its sentinel, so its copies and its tee file make one row.
CREATE OR REPLACE TABLE unclaimed_runs AS
WITH loose AS MATERIALIZED (
    SELECT t.file_id, t.path, t.harness, t.dedicated, t.stem, t.content, t.opening, t.has_conversation, t.native_id,
           t.began_at, t.active_at, t.first_user_line,
           coalesce(t.sentinel, teed.sentinel) AS sentinel,
           coalesce(t.marker_run_id, teed.run_id, launched.run_id) AS run_id,
           coalesce(t.marker_label, teed.label, CASE WHEN NOT is_uuid(t.stem) AND t.dedicated IS NOT NULL THEN t.stem END) AS label,
           coalesce(t.sentinel, teed.sentinel, 'file:' || min(t.path) OVER (PARTITION BY coalesce(
               CASE WHEN t.has_conversation THEN t.content END, t.path))) AS run
    FROM (FROM counted_transcripts ANTI JOIN bindings USING (file_id) WHERE lane = 'wrapper') t
    LEFT JOIN starts teed ON teed.run_id = t.stem
    LEFT JOIN starts launched ON launched.sentinel = t.sentinel
),
claimed_files AS NOT MATERIALIZED (FROM transcripts SEMI JOIN bindings USING (file_id)),
claimed AS (
    SELECT run FROM (SELECT run, unnest([sentinel, run_id, native_id, lower(stem)]) AS name FROM loose)
    SEMI JOIN (SELECT unnest([sentinel, cc_uuid, CASE WHEN strlen(session_id) > 4 THEN session_id END]) AS name FROM sessions) USING (name)
    UNION ALL
    SELECT run FROM loose SEMI JOIN (FROM claimed_files WHERE lane <> 'child') USING (sentinel)
    UNION ALL
    SELECT run FROM loose l SEMI JOIN claimed_files c
        ON l.content = c.content AND (l.has_conversation OR l.stem = c.stem)
    UNION ALL
    -- A session with another sentinel is another run, whatever its label.
    SELECT run FROM loose l SEMI JOIN sessions s
        ON l.label = s.label AND coalesce(l.began_at, l.active_at) BETWEEN s.earliest AND s.latest
       AND coalesce(l.sentinel = s.sentinel, true)
)
SELECT *, run IN (FROM claimed) AS is_claimed FROM loose;

CREATE OR REPLACE TABLE orphans AS
WITH idle AS (
    SELECT run, min(sentinel) AS sentinel, min(run_id) AS run_id, min(label) AS label,
           coalesce(min(nullif(dedicated, '*')), min(harness)) AS harness, count(DISTINCT file_id) AS files,
           first({file_id: file_id, path: path, line: first_user_line, stem: stem, native_id: native_id}
                 ORDER BY began_at NULLS LAST, active_at, path) AS own,
           min(coalesce(began_at, active_at)) AS started_at, max(active_at) AS ended_at
    FROM unclaimed_runs WHERE NOT is_claimed
    GROUP BY run
    HAVING seconds_from(max(active_at), until()) >= grace_seconds()
),
unended AS (
    SELECT coalesce(sentinel, run_id) AS run, * EXCLUDE (run)
    FROM (FROM starts WHERE minted_by = 'launcher' AND seconds_from(started_at, until()) >= max_session_seconds())
    ANTI JOIN (SELECT run_id FROM stored_ledger WHERE event = 'session:end') USING (run_id)
    ANTI JOIN (SELECT session AS run_id FROM sessions) USING (run_id)
    WHERE run_id IS NOT NULL
)
SELECT run, coalesce(i.sentinel, u.sentinel) AS sentinel, coalesce(i.run_id, u.run_id) AS run_id,
       coalesce(i.label, u.label) AS label, coalesce(i.harness, u.backend) AS harness, coalesce(i.files, 0) AS files,
       i.own.path AS transcript, i.own.stem AS stem, coalesce(i.own.path, f.path) AS path,
       CASE WHEN i.run IS NULL THEN u.line ELSE i.own.line END AS line,
       least(i.started_at, u.started_at) AS started_at, coalesce(i.ended_at, u.started_at) AS ended_at
FROM idle i FULL JOIN unended u USING (run) LEFT JOIN log_files f ON f.file_id = u.file_id;
