SELECT coalesce(s.harness, t.harness, 'unknown') AS harness, b.state, b.proof, count(*) AS sessions,
       count(*) FILTER (t.are_writes_readable IS NOT TRUE OR b.state = 'mismatch') AS writes_unreadable
FROM bindings b JOIN sessions s USING (session_no) LEFT JOIN transcripts t USING (file_id)
GROUP BY ALL
ORDER BY harness;
