-- The days with a sweep that a new, failed or newly attributed write could explain.
CREATE OR REPLACE TABLE changed_writes AS
WITH old_writers AS MATERIALIZED (FROM stored_writers WHERE is_reached(key)),
changed AS ((FROM new_writers EXCEPT FROM old_writers) UNION (FROM old_writers EXCEPT FROM new_writers)),
-- Which of a fork's calls are its own depends on its parent's.
affected AS (
    SELECT file_id FROM changed
    UNION ALL
    SELECT file_id FROM transcripts
    WHERE lower(parent_id) IN (SELECT native_id FROM transcripts SEMI JOIN changed USING (file_id))
)
SELECT DISTINCT written_file(path) AS file, ts
FROM stored_writes WHERE file_id IN (FROM affected) AND path IS NOT NULL AND ts IS NOT NULL;

SELECT DISTINCT day
FROM (
    SELECT day, repo, unnest(paths) AS p FROM stored_sweeps
    -- A write explains no sweep that came before it.
    WHERE ts >= (SELECT plus_seconds(min(ts), -write_seconds() - skew_seconds()) FROM changed_writes)
) s
SEMI JOIN (SELECT file, unnest(spans_near(ts)) AS span FROM changed_writes) w
    ON w.file = swept_file(s.repo, s.p.path) AND w.span = span_of(s.p.mtime, 0);
