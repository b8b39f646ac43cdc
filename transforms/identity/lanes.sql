-- A transcript with no time of its own is placed by its mtime, except that the present takes in all of them.
SELECT lane, reason, count(*) AS transcripts, count(*) FILTER (has_token) AS quoting
FROM counted_transcripts
WHERE (coalesce(began_at, modified_at) < until() OR began_at IS NULL AND is_current())
  AND coalesce(coalesce(began_at, modified_at) >= since(), true)
GROUP BY ALL
ORDER BY transcripts DESC, reason;
