SELECT cohort, refused_paths AS paths, count(*) AS sweeps
FROM flagged WHERE standing = 'producer' AND refused_paths IS NOT NULL
GROUP BY cohort, refused_paths ORDER BY paths;
