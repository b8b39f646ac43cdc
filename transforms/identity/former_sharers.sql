-- The file of each session in an open `shared_source`. A declared child may share its parent's bytes.
WITH members AS MATERIALIZED (
    SELECT DISTINCT id, session_no, session
    FROM (SELECT session_no, session, unnest([session, ref_session]) AS member FROM sessions)
    JOIN (SELECT id, unnest(sessions) AS member FROM chosen_findings
          WHERE kind = 'shared_source' AND state <> 'resolved') USING (member)
)
SELECT id, session, path, read_bytes, edges, regexp_matches(undotted(path), scratch_pattern()) AS is_scratch
FROM transcripts JOIN (FROM bindings JOIN members USING (session_no)) USING (file_id)
ANTI JOIN (SELECT id, child_no AS session_no FROM kin JOIN members ON parent_no = session_no) USING (id, session_no);
