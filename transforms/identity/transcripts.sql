CREATE OR REPLACE VIEW log_files AS
SELECT file_id, path, is_present, modified_at FROM stored_files WHERE kind <> 'transcript';

CREATE OR REPLACE TABLE transcripts AS
SELECT t.* EXCLUDE (lane, reason, cwd, is_head_settled, native_id), lower(t.native_id) AS native_id,
       f.path, f.is_present, f.modified_at, f.inode, f.edges, f.generation, d.harness AS dedicated,
       CASE WHEN d.harness IS NOT NULL AND t.lane <> 'child' THEN 'wrapper' ELSE t.lane END AS lane,
       CASE WHEN d.harness IS NULL THEN t.reason END AS reason,
       -- A file touched after `until` says nothing about `until`, but its last event does.
       CASE WHEN f.modified_at <= until() THEN f.modified_at
            ELSE coalesce(t.last_event_at, t.began_at, f.modified_at) END AS active_at
FROM stored_transcripts t
JOIN stored_files f USING (file_id)
LEFT JOIN dedicated_folders d USING (folder);

-- A second name for one file, or the old name of one that was moved or compressed.
CREATE OR REPLACE TABLE aliases AS
SELECT file_id FROM transcripts
WHERE is_present AND content IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY inode, content ORDER BY dedicated IS NULL, file_id) > 1
UNION ALL
SELECT gone.file_id
FROM (FROM transcripts WHERE NOT is_present) gone
SEMI JOIN transcripts other
  ON gone.opening = other.opening
 AND (CASE WHEN gone.has_conversation THEN '' ELSE gone.stem END) = (CASE WHEN other.has_conversation THEN '' ELSE other.stem END)
 AND (other.is_present OR other.file_id > gone.file_id);

CREATE OR REPLACE VIEW counted_transcripts AS FROM transcripts ANTI JOIN aliases USING (file_id) WHERE is_transcript;
