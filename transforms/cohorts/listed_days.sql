-- For each list of sweeps and each day, a digest that tells whether its rows have changed.
CREATE OR REPLACE MACRO list_of(standing, reason) AS
    CASE WHEN standing = 'carried' THEN 'carried' WHEN reason IS NULL THEN 'refusals' ELSE 'missing' END;

SELECT list_of(standing, reason) AS list, day,
       sum(hash(file_id, line, piece, ts, reason, f.path)) AS digest
FROM flagged JOIN (SELECT file_id, hash(path) AS path FROM sweep_files) f USING (file_id)
GROUP BY ALL
ORDER BY day;
