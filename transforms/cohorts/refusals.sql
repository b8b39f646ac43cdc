CREATE OR REPLACE TABLE refusals AS
SELECT cohort, refused_paths AS paths, count(*) AS sweeps, min({ts: ts, file_id: file_id, line: line}) AS earliest
FROM flagged WHERE standing = 'producer' AND reason IS NULL GROUP BY ALL;
