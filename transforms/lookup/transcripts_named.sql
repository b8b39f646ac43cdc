SELECT file_id, path, lane, reason, native_id, sentinel, marker_run_id AS run_id, first_user_line, is_present,
       coalesce(marker_label, CASE WHEN dedicated IS NOT NULL AND NOT is_uuid(stem) THEN stem END) AS label,
       coalesce(began_at, active_at) AS began_at, stem
FROM counted_transcripts
WHERE path = $path
   OR lower($name) IN (lower(marker_label), sentinel, marker_run_id, native_id, CASE WHEN dedicated IS NOT NULL
       THEN lower(stem) END)
ORDER BY began_at, path;
