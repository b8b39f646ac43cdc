-- Of each backend's runs in a cohort, how many ever called the guard.
WITH runs AS (
    SELECT coalesce(producer, 'unmarked') AS cohort, coalesce(backend, 'unknown') AS backend, run, label,
           run_id IS NOT NULL AND hash(cohort, run) IN (SELECT hash(t.cohort, t.session) FROM tallies t) AS has_called
    FROM starts LEFT JOIN (SELECT cohort AS producer, since FROM deployments) deployed USING (producer)
    WHERE started_at < until() AND coalesce(started_at >= greatest(since(), deployed.since), true)
),
-- One pass counts the runs that called by their id, and keeps the others apart.
grouped AS MATERIALIZED (
    SELECT cohort, backend, has_called, count(*) AS runs,
           CASE WHEN NOT has_called THEN run END AS run, CASE WHEN NOT has_called THEN label END AS label
    FROM runs GROUP BY ALL
),
sweeping AS MATERIALIZED (
    SELECT cohort, session, label, run_id, min(first_ts) AS first_ts
    FROM tallies SEMI JOIN grouped USING (label) GROUP BY ALL
),
-- A session's sweeps vouch for one run: its own, or else the last of its label that could have been alive. A label
-- stands in only where one side has no run id.
vouched AS (
    SELECT t.cohort, arg_max(r.run, (r.run = t.session, r.started_at, r.run)) AS run
    FROM starts r JOIN sweeping t USING (label)
    WHERE r.run = t.session
       OR (r.run_id IS NULL OR t.run_id IS NULL) AND coalesce(r.producer, 'unmarked') = t.cohort
          AND seconds_from(r.started_at, t.first_ts) BETWEEN -skew_seconds() AND max_session_seconds()
    GROUP BY t.cohort, t.session
)
SELECT cohort, backend, sum(runs)::BIGINT AS runs,
       sum(if(has_called OR v.run IS NOT NULL, runs, 0))::BIGINT AS runs_with_sweep
FROM grouped LEFT JOIN (SELECT DISTINCT * FROM vouched) v USING (cohort, run)
GROUP BY ALL
ORDER BY cohort, backend;
