-- A record for each orphan, and each `found` session's own record with the path filled in.
SELECT coalesce(run_id, sentinel, stem) AS session_id, label AS session_label, sentinel AS sentinel_uuid, harness,
       least(started_at, first_dated) AS start_time, ended_at AS end_time, ended_at AS timestamp,
       transcript AS trajectory_path
FROM orphans LEFT JOIN earlier_orphans USING (file_id)
UNION ALL BY NAME
SELECT session_id, label AS session_label, s.sentinel AS sentinel_uuid, cc_uuid AS cc_session_uuid, s.harness,
       started_at AS start_time, ended_at AS end_time, recorded_at AS timestamp, t.path AS trajectory_path,
       journal_path,
       s.parent_id AS parent_session_id, owner_id AS trajectory_owner_session_id, child_ids AS child_session_ids
FROM bindings JOIN sessions s USING (session_no) JOIN transcripts t USING (file_id)
WHERE state = 'found'
ORDER BY timestamp, session_id;
