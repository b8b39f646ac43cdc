-- Other events in the sweeps files, by name, and the damage met in transcripts, by cause.
SELECT kind, reason, count(DISTINCT digest) AS lines
FROM (
    SELECT kind, reason, digest FROM stored_rejects WHERE kind = 'sweeps' AND disposition = 'other'
    UNION ALL
    -- A transcript's line is one line, whatever names the file has had.
    SELECT kind, r.reason, hash(likeness(opening, has_conversation, stem), line)
    FROM stored_transcripts JOIN (FROM stored_rejects WHERE kind = 'transcript') r USING (file_id)
)
GROUP BY ALL
ORDER BY lines DESC, reason;
