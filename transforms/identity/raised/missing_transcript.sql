-- `due_at` is when the harness would have deleted the file anyway.
SELECT session AS subject, sessions, labels, harness, occurred_at, path,
       regexp_matches(undotted(path), scratch_pattern()) AS is_scratch,
       CASE WHEN problem IS NULL THEN 'not_found' ELSE 'unreadable' END AS cause,
       'The recorded transcript ' || coalesce(problem, 'is gone') AS detail,
       CASE WHEN problem IS NULL THEN plus_seconds(
           coalesce(active_at, ended_at),
           86400 * (SELECT arg_max(days, strlen(pattern)) FROM retention WHERE regexp_matches(undotted(path), pattern))
       ) END AS due_at
FROM troubled
LEFT JOIN (SELECT path, problem FROM chosen_files WHERE problem IS NOT NULL) USING (path)
WHERE state = 'missing';
