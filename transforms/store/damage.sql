-- The lines that count as unreadable now. An unfinished one waits until its file is idle or gone.
CREATE OR REPLACE TABLE damage AS
SELECT r.kind, r.origin, coalesce(f.path, r.origin) AS path, r.file_id, r.line, r.piece, r.reason, r.generation,
       r.is_provisional, r.disposition = 'lost' AS is_lost,
       r.is_provisional AND r.disposition = 'unreadable' AS is_unread_rest, r.digest
FROM log_files f
RIGHT JOIN (FROM stored_rejects WHERE kind <> 'transcript' AND disposition <> 'other') r USING (file_id)
WHERE r.disposition <> 'unfinished' OR NOT f.is_present OR seconds_from(f.idle_since, clock()) >= grace_seconds();
