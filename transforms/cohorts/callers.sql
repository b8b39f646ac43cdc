-- Of each backend's runs in a cohort, how many ever called the guard.
WITH runs AS NOT MATERIALIZED (
    SELECT coalesce(producer, 'unmarked') AS cohort, coalesce(backend, 'unknown') AS backend, run_id, label, started_at
    FROM starts LEFT JOIN deployments ON producer = deployments.cohort
    WHERE started_at < until() AND coalesce(started_at >= greatest(since(), deployments.since), true)
),
unmatched AS MATERIALIZED (FROM runs ANTI JOIN tallies USING (run_id, cohort)),
by_label AS (
    -- A label stands in only where one side has no run id, and only while that run could have been alive.
    SELECT r.* FROM tallies t JOIN unmatched r USING (label, cohort)
    WHERE (r.run_id IS NULL OR t.run_id IS NULL)
      AND seconds_from(t.last_ts, r.started_at) <= skew_seconds()
      AND seconds_from(r.started_at, t.first_ts) <= max_session_seconds()
),
silent AS (FROM unmatched EXCEPT FROM by_label)
SELECT cohort, backend, total.runs, total.runs - coalesce(quiet.runs, 0) AS runs_with_sweep
FROM (SELECT cohort, backend, count(*) AS runs FROM runs GROUP BY ALL) total
LEFT JOIN (SELECT cohort, backend, count(*) AS runs FROM silent GROUP BY ALL) quiet USING (cohort, backend)
ORDER BY cohort, backend;
