-- Each backend's runs in a cohort. Those that called the guard by their id are only counted; the others stay apart.
CREATE OR REPLACE TABLE callers AS
SELECT cohort, backend, has_called, count(*) AS runs,
       CASE WHEN NOT has_called THEN run END AS run, CASE WHEN NOT has_called THEN label END AS label
FROM (
    SELECT coalesce(producer, 'unmarked') AS cohort, coalesce(backend, 'unknown') AS backend, run, label,
           hash(cohort, run) IN (SELECT hash(t.cohort, t.session) FROM tallies t WHERE standing = 'producer')
               AS has_called
    FROM starts LEFT JOIN (SELECT cohort AS producer, since FROM deployments) deployed USING (producer)
    WHERE started_at < until() AND coalesce(started_at >= greatest(since(), deployed.since), true)
)
GROUP BY ALL;
