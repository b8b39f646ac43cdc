SELECT s.label, s.run_id, s.sentinel, s.producer, s.started_at, f.path AS file, s.line,
       (SELECT max(ts) FROM stored_ledger e WHERE e.event = 'session:end' AND e.run_id = s.run_id) AS ended_at
FROM starts s JOIN log_files f USING (file_id)
WHERE lower($name) IN (lower(s.label), s.run_id, s.sentinel) OR list_contains($run_ids::TEXT[], s.run_id)
ORDER BY s.started_at;
