CREATE OR REPLACE VIEW log_files WITH (defer_binding) AS
SELECT file_id, path, is_present, modified_at, least(modified_at, unchanged_since) AS idle_since
FROM stored_files WHERE kind <> 'transcript';

CREATE OR REPLACE TABLE sweep_files AS SELECT file_id, path FROM stored_files WHERE kind = 'sweeps';
