SELECT run AS subject, path, line, list_distinct([label]) AS labels, harness,
       greatest(started_at, born_at) AS occurred_at, born_at,
       regexp_matches(transcript, scratch_pattern()) AS is_scratch,
       CASE WHEN files = 0 THEN 'never_ended' END AS cause,
       CASE files
           WHEN 0 THEN 'The launcher began run ' || run_id || ' and never ended it'
           WHEN 1 THEN 'No session claims this wrapper run'
           ELSE 'No session claims this wrapper run (' || files || ' files)'
       END AS detail
FROM orphans LEFT JOIN file_runs USING (run);
