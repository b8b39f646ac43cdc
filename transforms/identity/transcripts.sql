CREATE OR REPLACE TABLE transcripts AS
SELECT t.* EXCLUDE (lane, reason, cwd, is_head_settled, native_id, quoted, quoted_lines, last_event_at),
       lower(t.native_id) AS native_id,
       f.path, f.is_present, f.modified_at, f.unchanged_since, f.inode, f."offset" AS read_bytes,
       read_bytes <= 2 * f.lines AS is_blank, f.edges, f.crc, f.last_digest AS tail_digest,
       d.harness AS dedicated,
       len(t.quoted) > 0 AS has_token,
       -- The worn marker is among those that the file holds. It is worth listing them only where there are others.
       CASE WHEN len(t.quoted) > (t.sentinel IS NOT NULL)::INT THEN t.quoted END AS quoted,
       CASE WHEN len(t.quoted) > (t.sentinel IS NOT NULL)::INT THEN t.quoted_lines END AS quoted_lines,
       CASE WHEN d.harness IS NOT NULL AND t.lane <> 'child' THEN 'wrapper' ELSE t.lane END AS lane,
       CASE WHEN d.harness IS NULL THEN t.reason END AS reason,
       -- A file touched after `until` says nothing about `until`, but its last event does.
       CASE WHEN f.modified_at <= until() THEN f.modified_at
            ELSE coalesce(t.last_event_at, t.began_at, f.modified_at) END AS active_at
FROM stored_transcripts t
JOIN chosen_files f USING (file_id)
LEFT JOIN dedicated_folders d USING (folder);

-- A second name for one file, or the old name of one that was moved or compressed.
CREATE OR REPLACE TABLE aliases AS
SELECT file_id FROM transcripts
WHERE is_present AND content IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY inode, content ORDER BY dedicated IS NULL, file_id) > 1
UNION ALL
SELECT file_id FROM transcripts
WHERE opening IN (SELECT opening FROM transcripts WHERE NOT is_present)
WINDOW alike AS (PARTITION BY likeness(opening, has_conversation, stem))
QUALIFY NOT is_present AND (bool_or(is_present) OVER alike OR file_id < max(file_id) OVER alike);

CREATE OR REPLACE VIEW counted_transcripts WITH (defer_binding) AS
FROM transcripts ANTI JOIN aliases USING (file_id) WHERE is_transcript;
