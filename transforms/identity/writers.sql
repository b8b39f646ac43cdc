-- Whose each transcript's writes are: every id and label of its run, and of that run's ancestors.
CREATE OR REPLACE TABLE new_writers AS
WITH RECURSIVE lineage (file_id, ancestor_id, parent_id) AS (
    SELECT file_id, file_id, lower(parent_id) FROM transcripts
    -- The writes of a subagent that names no parent are nobody's that we can tell.
    WHERE has_writes AND (lane <> 'child' OR parent_id IS NOT NULL)
    UNION
    SELECT l.file_id, t.file_id, lower(t.parent_id)
    FROM lineage l
    JOIN (FROM transcripts WHERE native_id IS DISTINCT FROM lower(parent_id)) t ON t.native_id = l.parent_id
),
-- A file that is gone is still the session's if it proved so, or was its parent's.
holders AS MATERIALIZED (
    SELECT file_id, session_no FROM bindings
    WHERE proof IS NOT NULL OR state = 'unproven'
       OR state IN ('missing', 'pending') AND (session_no, file_id) IN (
           SELECT (session_no, file_id) FROM tried
           UNION ALL SELECT (child_no, file_id) FROM tried JOIN kin ON parent_no = session_no)
),
-- Some fleets name each run's predecessor as its parent, so the climb must end.
own_sessions (file_id, session_no, height) AS (
    SELECT l.file_id, h.session_no, 0 FROM lineage l JOIN holders h ON h.file_id = l.ancestor_id
    UNION
    SELECT file_id, parent_no, height + 1 FROM own_sessions JOIN kin ON child_no = session_no WHERE height < 4
),
claims AS (
    SELECT l.file_id, unnest([t.native_id, l.parent_id, t.marker_run_id, launched.run_id]) AS run_id,
           t.marker_label AS label, t.began_at,
           coalesce(launched.started_at, labelled.started_at) AS born_at,
           t.marker_run_id IS NOT NULL AS is_known, false AS is_session
    FROM lineage l JOIN transcripts t ON t.file_id = l.ancestor_id LEFT JOIN chosen_starts launched USING (sentinel)
    LEFT JOIN chosen_starts labelled ON labelled.label = t.marker_label
        AND t.began_at BETWEEN labelled.started_at AND plus_seconds(labelled.started_at, slack_seconds())
    UNION ALL
    -- A parent that is still running has no record yet.
    SELECT file_id, unnest([if(strlen(session_id) > 4, session_id, NULL), cc_uuid,
                            if(is_uuid(parent_id), lower(parent_id), NULL)]),
           label, started_at, started_at, false, unnest([true, false, false])
    FROM own_sessions JOIN sessions USING (session_no)
),
gathered AS (
    SELECT c.file_id, list_sort(list_distinct(list(c.run_id))) AS run_ids,
           list_sort(list_distinct(list(c.label))) AS labels,
           list_sort(list_distinct(list({'label': c.label, 'born_at': c.born_at})
               FILTER (c.label IS NOT NULL AND c.born_at IS NOT NULL))) AS births,
           min(c.began_at) AS began_at, bool_or(is_known OR st.run_id IS NOT NULL) AS has_known_run,
           coalesce(min(st.run_id), min(c.run_id) FILTER (c.is_session)) AS run_id, min(st.label) AS label
    FROM claims c LEFT JOIN chosen_starts st USING (run_id)
    GROUP BY c.file_id
)
SELECT path_key(t.path) AS key, file_id, t.read_bytes,
       concat_ws(' ', coalesce(g.label, labels[1], t.lane),
           coalesce(g.run_id, t.sentinel, t.parent_id, t.native_id, t.stem)) AS name,
       run_ids, labels, coalesce(births, []) AS births, g.began_at, has_known_run
FROM gathered g JOIN transcripts t USING (file_id);
