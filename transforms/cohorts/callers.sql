-- Of each backend's runs in a cohort, how many ever called the guard.
WITH runs AS (
    SELECT coalesce(producer, 'unmarked') AS cohort, coalesce(backend, 'unknown') AS backend, run_id, label, started_at,
           run_id IS NOT NULL AND hash(cohort, run) IN (SELECT hash(t.cohort, t.session) FROM tallies t) AS has_called
    FROM starts LEFT JOIN (SELECT cohort AS producer, since FROM deployments) deployed USING (producer)
    WHERE started_at < until() AND coalesce(started_at >= greatest(since(), deployed.since), true)
),
-- One pass counts the runs that called by their id, and keeps the others apart.
grouped AS MATERIALIZED (
    SELECT cohort, backend, has_called, count(*) AS runs, CASE WHEN NOT has_called THEN run_id END AS run_id,
           CASE WHEN NOT has_called THEN label END AS label, CASE WHEN NOT has_called THEN started_at END AS started_at
    FROM runs GROUP BY ALL
),
unmatched AS (FROM grouped WHERE NOT has_called),
by_label AS (
    -- A label stands in only where one side has no run id, and only while that run could have been alive.
    SELECT r.* FROM tallies t JOIN unmatched r USING (label, cohort)
    WHERE (r.run_id IS NULL OR t.run_id IS NULL)
      AND seconds_from(t.last_ts, r.started_at) <= skew_seconds()
      AND seconds_from(r.started_at, t.first_ts) <= max_session_seconds()
),
silent AS (FROM unmatched EXCEPT FROM by_label)
SELECT cohort, backend, total.runs, total.runs - coalesce(quiet.runs, 0) AS runs_with_sweep
FROM (SELECT cohort, backend, sum(runs)::BIGINT AS runs FROM grouped GROUP BY ALL) total
LEFT JOIN (SELECT cohort, backend, count(*) AS runs FROM silent GROUP BY ALL) quiet USING (cohort, backend)
ORDER BY cohort, backend;
