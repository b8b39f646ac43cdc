-- The rules for one sweep: its standing, why it has no verdict, and which paths it would refuse.
-- `chosen_sweeps` holds whole days or parts of days. Duplicates share a time, so none is out of reach.
CREATE OR REPLACE VIEW keyed_sweeps WITH (defer_binding) AS
SELECT *, CASE WHEN sweep_id IS NULL THEN digest ELSE hash(sweep_id, ts, label, verdict) END AS event,
       coalesce(producer, 'unmarked') AS cohort,
       coalesce(start_source NOT IN ('launcher', 'hook'), true) AS is_guessed
FROM chosen_sweeps;

-- Which of two duplicates stands depends on their bytes, never on the order in which they were read.
CREATE OR REPLACE TABLE duplicate_sweeps AS
SELECT file_id, line, piece
FROM keyed_sweeps
SEMI JOIN (SELECT hash(ts, label) AS moment FROM keyed_sweeps GROUP BY moment HAVING count(*) > 1) crowded
    ON hash(ts, label) = moment
QUALIFY row_number() OVER (PARTITION BY event, ts ORDER BY digest, file_id, line, piece) > 1;

CREATE OR REPLACE TABLE latest_starts AS
WITH guessed AS MATERIALIZED (SELECT DISTINCT label, ts FROM keyed_sweeps WHERE cohort = 'unmarked' AND is_guessed)
SELECT s.label, s.ts, st.started_at
FROM guessed s
ASOF JOIN (FROM starts SEMI JOIN guessed USING (label)) st ON s.label = st.label AND s.ts >= st.started_at;

CREATE OR REPLACE VIEW judged WITH (defer_binding) AS
WITH dated AS (
    SELECT s.*, run.started_at AS run_started_at, run.producer AS run_producer,
           d.file_id IS NOT NULL AS is_duplicate,
           CASE
               WHEN s.session_start IS NULL THEN 'no_start'
               WHEN s.start_owner <> s.label OR (s.start_owner IS NULL AND s.start_source = 'launcher')
                   THEN 'owner_mismatch'
               WHEN seconds_from(s.ts, s.session_start) > skew_seconds()
                    OR (seconds_from(s.session_start, s.ts) > max_session_seconds()
                        AND NOT coalesce(abs(seconds_from(run.started_at, s.session_start)) <= skew_seconds(), false))
                   THEN 'implausible_start'
               WHEN s.is_guessed
                    AND (s.cohort <> 'unmarked' OR seconds_from(s.session_start, latest.started_at) > skew_seconds())
                   THEN 'guessed_start'
           END AS start_fault
    FROM keyed_sweeps s
    LEFT JOIN chosen_runs run ON hash(s.run_id) = run.run
    LEFT JOIN latest_starts latest ON s.label = latest.label AND s.ts = latest.ts
    LEFT JOIN duplicate_sweeps d ON s.file_id = d.file_id AND s.line = d.line AND s.piece = d.piece
)
SELECT dated.*,
       CASE
           WHEN is_duplicate THEN 'duplicate'
           WHEN cohort <> 'unmarked' AND (
               run_producer <> cohort
               OR CASE WHEN start_fault IS NULL THEN session_start ELSE coalesce(run_started_at, ts) END
                  < deployments.since
           ) THEN 'carried'
           ELSE 'producer'
       END AS standing,
       CASE
           WHEN start_fault IS NOT NULL THEN start_fault
           WHEN verdict IS NULL OR verdict NOT IN ('allow', 'refuse') THEN 'no_verdict'
           WHEN verdict = 'allow' AND len(list_filter(paths, lambda p:
               NOT p.is_adopted AND NOT p.is_deleted AND (p.is_undated OR p.mtime < session_start))) > 0
               THEN 'contradicted'
           WHEN verdict = 'refuse' AND len(paths) > 0
                AND len(list_filter(paths, lambda p: would_refuse(p, session_start))) = 0
               THEN 'contradicted'
       END AS reason
FROM dated LEFT JOIN deployments USING (cohort);

CREATE OR REPLACE MACRO refused_paths_of(verdict, reason, paths, session_start) AS
    CASE WHEN verdict = 'refuse' AND reason IS NULL THEN
        CASE WHEN len(paths) = 0 THEN ['(no paths)']
             ELSE list_sort(list_distinct(
                 [coalesce(p.path, '(unnamed)') FOR p IN paths IF would_refuse(p, session_start)]))
        END
    END;
