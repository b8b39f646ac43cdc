SELECT label, run_id, sweeps, first_ts, last_ts, f.path AS file, line
FROM (
    SELECT label, run_id, count(DISTINCT digest) AS sweeps, min(ts) AS first_ts, max(ts) AS last_ts,
           arg_min(file_id, ts) AS file_id, arg_min(line, ts) AS line
    -- With an OR, the Parquet reader would decode every row.
    FROM (FROM stored_sweeps WHERE label = $name UNION ALL FROM stored_sweeps WHERE run_id = lower($name))
    WHERE run_id IS NOT NULL
    GROUP BY ALL
) JOIN log_files f USING (file_id)
ORDER BY first_ts;
