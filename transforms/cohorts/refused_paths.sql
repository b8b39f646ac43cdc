WITH refused AS (
    SELECT cohort, file_id, line, piece, ts, unnest(refused_paths) AS path
    FROM flagged WHERE standing = 'producer' AND refused_paths IS NOT NULL
),
paths AS (
    SELECT cohort, path, count(*) AS sweeps, arg_min(file_id, ts) AS file_id, arg_min(line, ts) AS line
    FROM refused GROUP BY ALL
),
authors AS (
    SELECT cohort, path, count(*) FILTER (is_own) AS own, count(*) FILTER (NOT is_own) AS others,
           list_sort(list(DISTINCT writer) FILTER (NOT is_own)) AS other_runs
    FROM authored WHERE verdict = 'refuse' GROUP BY ALL
)
SELECT cohort, p.path, sweeps, f.path AS file, line, coalesce(other_runs, []) AS other_runs,
       {other: coalesce(others, 0), self: coalesce(own, 0), unknown: sweeps - coalesce(own + others, 0)} AS written_by
FROM paths p LEFT JOIN authors USING (cohort, path) JOIN sweep_files f USING (file_id)
ORDER BY sweeps DESC, p.path;
