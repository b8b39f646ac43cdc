-- Each item of evidence, with every key on which an identity rule could join it to another item.
-- A rule that joins on something new must add it here, or an hourly run may leave the other item unexamined.
-- `hub` is any one of an item's keys. The label is the best, since a run's items then share their links.
-- `fingerprint` tells whether an item that was written again has changed.
-- `settles_at` is when the passing of time can no longer change what the rules say of it.
SELECT key_of(coalesce(label, session)) AS hub,
       hash(digest, is_ref, started_at, ended_at, recorded_at) AS fingerprint,
       [key_of(session), key_of(session_id), key_of(cc_uuid), key_of(sentinel), key_of(parent_id), key_of(owner_id),
        path_key(path), key_of(stem_of(path)), path_key(undotted(journal))]
           || [key_of(child) FOR child IN coalesce(child_ids, [])] AS keys,
       plus_seconds(greatest(started_at, ended_at, recorded_at), grace_seconds()) AS settles_at
FROM (SELECT *, located(trajectory_path) AS path, located(journal_path) AS journal
      FROM stored_records WHERE is_wanted(generation, key_of(session)))

UNION ALL
SELECT if(marker_label IS NULL, path_key(path), key_of(marker_label)), NULL,
       [path_key(path), key_of(stem), key_of(native_id), key_of(parent_id), key_of(sentinel), key_of(marker_run_id),
        key_of(content), opening],
       plus_seconds(greatest(modified_at, began_at, last_event_at), grace_seconds())
FROM stored_transcripts
RIGHT JOIN (FROM stored_files WHERE kind = 'transcript' AND is_wanted(generation, path_key(path))) USING (file_id)

UNION ALL
SELECT key_of(label), NULL, [key_of(run_id), key_of(sentinel)],
       CASE WHEN event = 'session:start' AND minted_by = 'launcher' THEN plus_seconds(ts, max_session_seconds()) END
FROM stored_ledger WHERE event <> 'step' AND is_wanted(generation, key_of(label))

UNION ALL
SELECT key_of(subject), hash(*COLUMNS(*)),
       [path_key(subject),
        CASE WHEN starts_with(subject, 'file:') THEN key_of(parse_filename(subject, false, 'forward_slash')) END]
           || [key_of(member) FOR member IN coalesce(sessions, [])],
       -- These cite a line of a log, which a rotation moves.
       CASE WHEN state <> 'resolved' AND (kind = 'unlinked_session' OR cause = 'never_ended') THEN until() END
FROM stored_findings WHERE NOT is_about_a_source(kind) AND is_wanted(NULL, key_of(subject));
