WITH paths AS (
    SELECT cohort, path, sum(sweeps)::BIGINT AS sweeps, min(earliest) AS earliest
    FROM (SELECT *, unnest(paths) AS path FROM refusals)
    GROUP BY ALL
),
authors AS (
    SELECT cohort, path, count(*) FILTER (is_own) AS own, count(*) FILTER (NOT is_own) AS others,
           list_sort(list(DISTINCT writer) FILTER (NOT is_own)) AS other_runs
    FROM authored WHERE verdict = 'refuse' GROUP BY ALL
)
SELECT cohort, p.path, sweeps, f.path AS file, earliest.line AS line, coalesce(other_runs, []) AS other_runs,
       {other: coalesce(others, 0), self: coalesce(own, 0), unknown: sweeps - coalesce(own + others, 0)} AS written_by
FROM paths p LEFT JOIN authors USING (cohort, path) JOIN sweep_files f ON f.file_id = earliest.file_id
ORDER BY sweeps DESC, p.path;
