-- Runs that no session claims. A run is its sentinel, so its copies and its tee file make one row. With no sentinel it
-- is its bytes, and its finding's `subject` is its file's name.
CREATE OR REPLACE TABLE unclaimed_runs AS
WITH unrecorded AS MATERIALIZED (FROM counted_transcripts ANTI JOIN bindings USING (file_id) WHERE lane = 'wrapper'),
launches AS MATERIALIZED (
    FROM chosen_starts
    WHERE run_id IN (SELECT lower(stem) FROM unrecorded) OR sentinel IN (SELECT sentinel FROM unrecorded)
),
loose AS MATERIALIZED (
    SELECT t.file_id, t.path, t.harness, t.dedicated, t.stem, t.content, t.has_conversation, t.native_id,
           t.began_at, t.active_at, t.unchanged_since, t.first_user_line,
           -- A file that only an earlier version has read has no checksum.
           concat_ws(' ', hex(xor(xor(t.opening, t.tail_digest), t.read_bytes::UBIGINT)), hex(nullif(t.crc, 0)))
               AS bytes_digest,
           coalesce(t.sentinel, teed.sentinel) AS sentinel,
           coalesce(t.marker_run_id, teed.run_id, launched.run_id) AS run_id,
           coalesce(t.marker_label, teed.label,
                    CASE WHEN NOT is_uuid(t.stem) AND t.dedicated IS NOT NULL THEN t.stem END) AS label,
           coalesce(t.sentinel, teed.sentinel, min(file_run(t.folder, t.stem)) OVER copies) AS subject,
           coalesce(t.sentinel, teed.sentinel, if(is_uuid(t.stem), subject, min(t.path) OVER copies)) AS run
    FROM unrecorded t
    LEFT JOIN launches teed ON teed.run_id = lower(t.stem)
    LEFT JOIN launches launched ON launched.sentinel = t.sentinel
    WINDOW copies AS (PARTITION BY likeness(coalesce(t.content, t.path), t.has_conversation, t.stem))
),
-- A run may have thousands of copies, and each must be paired with no other.
names AS MATERIALIZED (SELECT DISTINCT run, unnest([sentinel, run_id, native_id, lower(stem)]) AS name FROM loose),
claimed AS (
    SELECT run FROM sessions JOIN names ON name = sentinel
    UNION ALL SELECT run FROM sessions JOIN names ON name = cc_uuid
    UNION ALL SELECT run FROM sessions JOIN names ON name = session_id WHERE strlen(name) > 4
    UNION ALL
    -- A copy of a file that a record names.
    SELECT run FROM bindings JOIN (
        SELECT file_id, run FROM transcripts JOIN (SELECT DISTINCT run, sentinel FROM loose) USING (sentinel)
        WHERE lane <> 'child'
        UNION ALL
        SELECT file_id, run FROM transcripts
        JOIN (SELECT DISTINCT run, likeness(content, has_conversation, stem) AS bytes
              FROM loose WHERE content IS NOT NULL)
          ON likeness(content, has_conversation, stem) = bytes
    ) USING (file_id)
    UNION ALL
    -- Whatever its label, a session is another run if it has another sentinel, or is proven in another harness.
    SELECT run FROM (SELECT file_id, sentinel AS proven FROM transcripts)
    RIGHT JOIN (
        SELECT run, CASE WHEN proof IS NOT NULL THEN b.file_id END AS file_id, l.sentinel AS worn, s.sentinel
        FROM bindings b JOIN (sessions s JOIN loose l USING (label)) USING (session_no)
        WHERE coalesce(l.began_at, l.active_at) BETWEEN s.earliest AND s.latest
          AND (proof IS NULL OR l.sentinel IS NOT NULL OR coalesce(l.dedicated IN (s.harness, '*'), true))
    ) USING (file_id)
    WHERE coalesce(worn = coalesce(sentinel, proven), true)
)
SELECT *, run IN (FROM claimed) AS is_claimed FROM loose;

CREATE OR REPLACE TABLE orphans AS
WITH idle AS (
    SELECT run, min(subject) AS subject, min(sentinel) AS sentinel, min(run_id) AS run_id, min(label) AS label,
           coalesce(min(nullif(dedicated, '*')), min(harness)) AS harness, count(DISTINCT file_id) AS files,
           first({file_id: file_id, path: path, line: first_user_line, stem: stem,
                  undated_bytes: CASE WHEN began_at IS NULL THEN bytes_digest END}
                 ORDER BY began_at NULLS LAST, active_at, path) AS own,
           min(coalesce(began_at, active_at)) AS started_at, max(active_at) AS ended_at
    FROM unclaimed_runs WHERE NOT is_claimed
    GROUP BY run
    HAVING seconds_from(max(least(active_at, unchanged_since)), until()) >= grace_seconds()
),
unended AS (
    SELECT coalesce(sentinel, run_id) AS run, st.* EXCLUDE (run), f.path
    FROM log_files f
    JOIN (
        FROM chosen_starts
        ANTI JOIN (SELECT run_id FROM stored_ledger WHERE event = 'session:end') USING (run_id)
        WHERE minted_by = 'launcher' AND run_id IS NOT NULL
            AND seconds_from(started_at, until()) >= max_session_seconds()
    ) st USING (file_id)
    ANTI JOIN (SELECT session AS run_id FROM sessions) USING (run_id)
    QUALIFY row_number() OVER (PARTITION BY coalesce(sentinel, run_id) ORDER BY started_at, run_id) = 1
)
SELECT coalesce(subject, run) AS subject, i.own.file_id AS file_id, coalesce(i.sentinel, u.sentinel) AS sentinel,
       coalesce(i.run_id, u.run_id) AS run_id, coalesce(i.label, u.label) AS label,
       coalesce(i.harness, u.backend) AS harness, coalesce(i.files, 0) AS files,
       i.own.path AS transcript, i.own.stem AS stem, i.own.undated_bytes AS undated_bytes,
       coalesce(i.own.path, u.path) AS path,
       CASE WHEN i.run IS NULL THEN u.line ELSE i.own.line END AS line,
       least(i.started_at, u.started_at) AS started_at, coalesce(i.ended_at, u.started_at) AS ended_at
FROM idle i FULL JOIN unended u USING (run);
