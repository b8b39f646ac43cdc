-- One pass over the chosen sweeps. A row that a person may want to see stays apart; the rest are only counted.
CREATE OR REPLACE TABLE counted AS
SELECT day, cohort, standing, coalesce(backend, 'unknown') AS backend, label, run_id, reason, verdict,
       CASE WHEN run_id IS NULL THEN hash(label, session_start) ELSE hash(run_id) END AS session,
       cohort = 'unmarked' AND is_guessed AS consults_label,
       CASE WHEN is_flagged THEN file_id END AS file_id,
       CASE WHEN is_flagged THEN place(line, piece) END AS place,
       first(paths) FILTER (verdict = 'refuse') AS paths, first(session_start) AS session_start,
       count(*) AS sweeps, min(ts) AS first_ts, max(ts) AS last_ts
FROM (SELECT *, standing = 'carried' OR standing = 'producer'
    AND (reason IS NOT NULL OR verdict = 'refuse') AS is_flagged
      FROM judged)
GROUP BY ALL;

CREATE OR REPLACE TABLE new_tallies AS
SELECT day, cohort, standing, backend, session, label, run_id, reason, verdict, consults_label,
       sum(sweeps)::BIGINT AS sweeps, min(first_ts) AS first_ts, max(last_ts) AS last_ts
FROM counted GROUP BY ALL;

CREATE OR REPLACE TABLE new_flagged AS
SELECT file_id, place // place(1, 0) AS line, place % place(1, 0) AS piece, day, first_ts AS ts, cohort, standing,
       label, run_id, backend, reason, verdict, refused_paths_of(verdict, reason, paths, session_start) AS refused_paths
FROM counted WHERE file_id IS NOT NULL;

DROP TABLE counted;
