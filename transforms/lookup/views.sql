-- What `session-audit sql` offers. docs/store.md describes each view.
CREATE SCHEMA audit;

CREATE VIEW audit.sweeps AS
SELECT ts, day, cohort, standing, reason AS missing_reason, verdict,
       refused_paths_of(verdict, reason, paths, session_start) AS refused_paths, sweep_id, label, run_id, producer,
       backend, mode, repo, session_start, start_source, start_owner, paths, f.path AS file, line
FROM main.judged JOIN main.sweep_files f USING (file_id) WHERE standing <> 'duplicate';

CREATE VIEW audit.ledger AS
SELECT DISTINCT ON (digest) event, ts, label, run_id, producer, backend, f.path AS file, line
FROM stored_ledger JOIN main.log_files f USING (file_id);

CREATE VIEW audit.records AS
SELECT DISTINCT ON (digest) r.* EXCLUDE (file_id, piece, digest, generation), f.path AS file
FROM stored_records r JOIN main.log_files f USING (file_id);

CREATE VIEW audit.sessions AS
SELECT session, label, s.harness, started_at, ended_at, state, proof, cause, coalesce(t.path, s.path) AS transcript,
       t.first_user_line AS transcript_line, journal_path, f.path AS file, record_line AS line
FROM main.sessions s JOIN main.bindings b USING (session_no)
LEFT JOIN main.transcripts t ON t.file_id = b.file_id LEFT JOIN main.log_files f ON f.file_id = record_file_id;

CREATE VIEW audit.transcripts AS
SELECT path, is_present, harness, native_id, parent_id, lane, reason, began_at, first_user_line, sentinel,
       marker_label AS label, has_token AS has_marker_token, are_writes_readable
FROM main.transcripts ANTI JOIN main.aliases USING (file_id) WHERE is_transcript;

CREATE VIEW audit.writes AS
SELECT written_file(w.path) AS path, max(ts) AS ts, who.name AS run, t.path AS transcript, min(line) AS line,
       (opening, call_id) IN (SELECT (f.opening, f.call_id) FROM failed_calls f) AS has_failed
FROM own_writes w JOIN main.transcripts t USING (file_id) ANTI JOIN main.aliases USING (file_id)
LEFT JOIN main.all_writers who USING (file_id)
WHERE w.path IS NOT NULL
GROUP BY file_id, opening, call_id, w.path, who.name, t.path;

CREATE VIEW audit.rejects AS
SELECT r.kind, disposition, reason, f.path AS file, line FROM stored_rejects r JOIN stored_files f USING (file_id);

CREATE VIEW audit.files AS SELECT kind, path, is_present, problem, modified_at, size_bytes, lines FROM stored_files;

SET search_path = 'audit,main';
