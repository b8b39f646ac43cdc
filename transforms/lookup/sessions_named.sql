SELECT s.session_id, s.label, s.cc_uuid, s.sentinel, s.harness, s.started_at, s.ended_at,
       s.earliest, s.latest, f.path AS record_file, s.record_line, b.state, b.proof, b.cause, b.is_via_parent,
       coalesce(t.path, s.path) AS transcript, t.file_id, t.is_present, t.first_user_line, t.sentinel AS worn,
       t.marker_label, t.native_id, t.stem, t.dedicated, t.began_at
FROM sessions s
JOIN bindings b USING (session_no)
LEFT JOIN transcripts t USING (file_id)
LEFT JOIN log_files f ON f.file_id = s.record_file_id
WHERE lower($name) IN (lower(s.label), lower(s.session_id), s.cc_uuid, s.sentinel, lower(s.session))
   OR $path IN (s.path, t.path, undotted(s.journal))
ORDER BY s.occurred_at, s.session;
