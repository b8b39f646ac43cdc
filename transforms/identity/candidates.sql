-- Pairs each session with the files that could be its transcript.
CREATE OR REPLACE TABLE recorded AS
SELECT s.session_no, t.file_id, coalesce(t.is_present, false) AS is_present
FROM sessions s LEFT JOIN transcripts t USING (path);

CREATE OR REPLACE TABLE candidates AS
WITH seeking AS MATERIALIZED (
    SELECT s.*, gone.opening, as_id(stem_of(s.path)) AS stem
    FROM transcripts gone
    RIGHT JOIN (FROM sessions JOIN (FROM recorded WHERE NOT is_present) USING (session_no)) s USING (file_id)
    -- Only a file that is gone may be stood in for, not a pipe or a folder that the record names.
    ANTI JOIN (SELECT path FROM chosen_files WHERE problem IS NOT NULL) odd ON odd.path = s.path
),
names AS MATERIALIZED (
    -- With no path to go on, a label is too weak to claim a transcript.
    SELECT session_no, unnest(list_distinct(
        [sentinel, cc_uuid, CASE WHEN is_uuid(session_id) THEN session_id END]
        || CASE WHEN path IS NOT NULL THEN [session_id, label, stem] ELSE [] END)) AS name
    FROM seeking
)
SELECT session_no, file_id, true AS is_recorded, false AS is_moved FROM recorded WHERE is_present
UNION ALL
SELECT session_no, file_id, false, bool_or(is_moved) FROM (
    -- A record with nothing to test can still follow its file, by a name too long to recur or by how it opens.
    SELECT session_no, file_id, strlen(name) >= 32 AS is_moved
    FROM (SELECT file_id, unnest([sentinel, native_id, marker_run_id, marker_label, as_id(stem)]) AS name
          FROM transcripts)
    JOIN names USING (name)
    UNION ALL
    SELECT session_no, best.file_id, true
    FROM (
        -- Of any number of copies, only the one that `bindings` would choose.
        SELECT file_id, opening FROM transcripts SEMI JOIN seeking USING (opening) WHERE has_conversation
        QUALIFY row_number() OVER (PARTITION BY opening ORDER BY is_present DESC, modified_at, file_id) = 1
    ) best JOIN seeking USING (opening)
)
GROUP BY session_no, file_id;
