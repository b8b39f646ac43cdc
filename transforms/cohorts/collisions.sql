-- Allowed sweeps that took up another session's write. An mtime guard cannot see these.
SELECT cohort, ts, label, run_id, a.path, writer AS written_by, written_at, sweep.path AS file, line,
       transcript.path AS transcript, write_line AS transcript_line, [a.file_id, line, piece] AS place
FROM (FROM authored WHERE verdict = 'allow') a
JOIN sweep_files sweep ON sweep.file_id = a.file_id
LEFT JOIN (FROM stored_files WHERE file_id IN (SELECT write_file_id FROM authored)) transcript
  ON transcript.file_id = a.write_file_id
ORDER BY ts, a.path, label, place;
