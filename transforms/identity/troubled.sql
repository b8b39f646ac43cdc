-- The few sessions that a finding is about, with what their record and their transcript say.
CREATE OR REPLACE TABLE troubled AS
SELECT s.* EXCLUDE (harness, path),
       coalesce(s.harness, t.harness) AS harness, coalesce(s.path, t.path) AS path, t.path AS examined_path,
       t.first_user_line, t.sentinel AS worn, t.marker_label, t.native_id, t.stem, t.folder, t.dedicated, t.lane,
       t.read_bytes, t.edges, t.active_at, t.quoted_lines[list_position(t.quoted, s.sentinel)] AS quoted_line,
       [s.session] AS sessions, list_distinct([s.label]) AS labels
FROM transcripts t
RIGHT JOIN (
    FROM sessions
    JOIN (
        FROM bindings
        WHERE state IN ('mismatch', 'missing', 'unlinked') OR session_no IN (SELECT session_no FROM sharing)
    ) USING (session_no)
) s USING (file_id);
