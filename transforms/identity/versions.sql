-- Of several versions of one record or ref, the one in the most recently written file that is still there stands.
-- One with a path goes before one without, so that a row from `recover` holds wherever it is added. An archive
-- goes last, since packing it may give it a new time.
CREATE OR REPLACE TABLE old_versions AS
SELECT file_id, line, piece, session
FROM log_files
JOIN (FROM chosen_records
      SEMI JOIN (SELECT session, is_ref FROM chosen_records GROUP BY ALL HAVING count(*) > 1) USING (session, is_ref))
          USING (file_id)
QUALIFY row_number() OVER (
    PARTITION BY session, is_ref
    ORDER BY is_present DESC, trajectory_path IS NULL, regexp_matches(path, '-archive-[^/]*$|\.(gz|zst)$'),
             modified_at DESC, path DESC, line DESC, piece DESC) > 1;

CREATE OR REPLACE VIEW versions WITH (defer_binding) AS
FROM chosen_records ANTI JOIN old_versions USING (file_id, line, piece);
