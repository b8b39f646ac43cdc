-- One file's writes and sweeps. A relative name stands for that path in any checkout.
WITH sweeps AS (
    SELECT DISTINCT ON (coalesce(sweep_id, digest::TEXT), ts) ts, label, run_id, verdict, file_id, line,
           coalesce(swept_file(repo, p.path), p.path) AS path, p.mtime AS mtime, p.is_adopted AS is_adopted
    FROM (SELECT *, unnest(paths) AS p FROM stored_sweeps
          WHERE len(list_filter(paths, lambda each:
              each.path = parse_filename($path) OR ends_with(each.path, '/' || parse_filename($path)))) > 0)
    WHERE p.path = $name OR swept_file(repo, p.path) = $path
),
writes AS (
    -- A resumed copy repeats its history, and Codex reports a patch twice. Each call is shown once.
    SELECT DISTINCT ON (call_id, coalesce(who.name, ''), written_file(w.path), if(contains(call_id, ' '), ts, NULL))
           ts, who.name AS run, w.file_id, line, written_file(w.path) AS path, call_id,
           (w.file_id, call_id) IN (SELECT (file_id, call_id) FROM stored_writes WHERE has_failed) AS has_failed
    FROM own_writes w SEMI JOIN stored_transcripts USING (file_id) LEFT JOIN all_writers who USING (file_id)
    WHERE written_file(w.path) = $path OR ends_with('/' || w.path, '/' || $name)
    ORDER BY ts DESC
),
calls AS (SELECT DISTINCT ON (call_id, ts, path) * EXCLUDE (call_id) FROM writes ORDER BY file_id)
SELECT e.* EXCLUDE (file_id), f.path AS file
FROM (
    SELECT 'sweep' AS event, * EXCLUDE (label, run_id), concat_ws(' ', label, run_id) AS run FROM sweeps
    UNION ALL BY NAME
    SELECT 'write' AS event, * FROM calls
) e
JOIN stored_files f USING (file_id)
ORDER BY ts NULLS LAST, event DESC, line;
