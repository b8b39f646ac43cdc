-- Who wrote the paths of the chosen sweeps. Kept: each would-refuse path that a write explains, and each allowed
-- path that only another session's write explains.
CREATE OR REPLACE TABLE swept AS
SELECT * EXCLUDE (p, repo), p.path AS path, p.mtime AS mtime, swept_file(repo, p.path) AS file,
       span_of(p.mtime, 0) AS span
FROM (
    SELECT file_id, line, piece, day, ts, cohort, label, run_id, verdict, session_start, repo, unnest(paths) AS p
    FROM judged WHERE standing = 'producer' AND reason IS NULL AND (repo IS NOT NULL OR starts_with(paths[1].path, '/'))
)
WHERE p.mtime IS NOT NULL AND NOT p.is_adopted AND (verdict = 'allow' OR would_refuse(p, session_start));

CREATE OR REPLACE TABLE new_authored AS
WITH explained AS (
    SELECT s.* EXCLUDE (file, span, mtime, session_start), who.name AS writer, w.file_id AS write_file_id,
           w.line AS write_line, w.written_at, abs(seconds_from(w.written_at, s.mtime)) AS distance,
           list_min([abs(seconds_from(each.born_at, s.session_start)) FOR each IN who.births IF each.label = s.label])
               AS births_apart,
           -- A label alone is not an identity: the times must agree too, and two known runs must not differ.
           coalesce(CASE
               WHEN list_contains(who.run_ids, s.run_id) THEN true
               WHEN strlen(s.label) > 4 AND list_has_any(who.run_ids, [s.label, lower(s.label)]) THEN true
               WHEN who.has_known_run AND s.run_id IS NOT NULL THEN false
               WHEN births_apart IS NOT NULL THEN births_apart <= slack_seconds()
               ELSE list_contains(who.labels, s.label)
                    AND seconds_from(who.began_at, s.session_start) <= slack_seconds()
                    AND seconds_from(s.ts, who.began_at) <= skew_seconds()
           END, false) AS is_own
    FROM swept s
    JOIN dated_writes w USING (file, span)
    JOIN all_writers who ON who.file_id = w.file_id
    WHERE abs(seconds_from(w.written_at, s.mtime)) <= write_seconds()
      AND seconds_from(s.ts, w.written_at) <= write_seconds() + skew_seconds()
      AND w.written_at BETWEEN (SELECT plus_seconds(min(mtime), -write_seconds()) FROM swept)
                           AND (SELECT plus_seconds(max(mtime), write_seconds()) FROM swept)
),
doubtful AS (SELECT DISTINCT file_id, line, piece, path FROM explained WHERE verdict = 'refuse' OR NOT is_own)
SELECT * EXCLUDE (distance, births_apart)
FROM explained SEMI JOIN doubtful USING (file_id, line, piece, path)
QUALIFY row_number() OVER (PARTITION BY file_id, line, piece, path
    ORDER BY is_own DESC, distance, writer, write_line, write_file_id) = 1
    AND (verdict = 'refuse' OR NOT is_own);

DROP TABLE swept;
