CREATE OR REPLACE TABLE refusing AS
SELECT * EXCLUDE (day, standing, reason, verdict) FROM flagged WHERE standing = 'producer' AND reason IS NULL;

SELECT cohort, refused_paths AS paths, count(*) AS sweeps FROM refusing GROUP BY ALL ORDER BY paths;
