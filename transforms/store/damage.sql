-- The lines that count as unreadable now. An unfinished one waits until its file is idle or gone.
CREATE OR REPLACE TABLE damage AS
SELECT r.kind, r.origin, coalesce(f.path, r.origin) AS path, r.file_id, r.line, r.piece, r.reason, r.generation,
       r.is_provisional, r.disposition = 'lost' AS is_lost, f.modified_at
FROM stored_rejects r
LEFT JOIN stored_files f USING (file_id)
WHERE r.kind <> 'transcript'
  AND (r.disposition IN ('unreadable', 'lost')
       OR r.disposition = 'unfinished'
          AND (NOT f.is_present OR seconds_from(f.modified_at, clock()) >= grace_seconds()));
