-- Other events in the sweeps files, by name, and the damage met in transcripts, by cause.
SELECT kind, reason, count(DISTINCT coalesce(digest, hash(file_id, line))) AS lines
FROM stored_rejects
WHERE kind = 'sweeps' AND disposition = 'other'
   OR kind = 'transcript' AND file_id IN (SELECT file_id FROM stored_transcripts)
GROUP BY ALL
ORDER BY lines DESC, reason;
