SELECT session AS subject, sessions, labels, harness, occurred_at, f.path, record_line AS line,
       'The record names no transcript, and none wears its UUID' AS detail
FROM log_files f
JOIN (FROM troubled WHERE state = 'unlinked') ON f.file_id = record_file_id;
