-- `namesakes` is for a run that is known by its file's name: the earlier findings about this very run.
SELECT o.subject, path, line, list_distinct([label]) AS labels, harness, started_at AS occurred_at,
       regexp_matches(undotted(transcript), scratch_pattern()) AS is_scratch,
       CASE WHEN files = 0 THEN 'never_ended' END AS cause,
       CASE files
           WHEN 0 THEN 'The launcher began run ' || run_id || ' and never ended it'
           WHEN 1 THEN 'No session claims this wrapper run'
           ELSE 'No session claims this wrapper run (' || files || ' files)'
       END AS detail,
       CASE WHEN starts_with(o.subject, 'file:') THEN coalesce(ids, []) END AS namesakes,
       -- With no time in such a file, other bytes may be another run, which no acknowledgement has seen.
       CASE WHEN namesakes IS NOT NULL AND NOT is_uuid(stem) THEN undated_bytes END AS fingerprint
FROM orphans o LEFT JOIN earlier_orphans USING (file_id)
ORDER BY started_at, path;
