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
own_sessions AS MATERIALIZED (
    SELECT l.file_id, b.session_no FROM lineage l JOIN bindings b ON b.file_id = l.ancestor_id
    WHERE b.proof IS NOT NULL OR b.state IN ('unproven', 'missing')
),
claims AS (
    SELECT l.file_id, unnest([t.native_id, l.parent_id, t.marker_run_id, launched.run_id]) AS run_id,
           t.marker_label AS label, t.began_at, launched.started_at AS born_at,
           t.marker_run_id IS NOT NULL AS is_known, false AS is_session
    FROM lineage l JOIN transcripts t ON t.file_id = l.ancestor_id LEFT JOIN chosen_starts launched USING (sentinel)
    UNION ALL
    SELECT o.file_id, unnest([CASE WHEN strlen(session_id) > 4 THEN session_id END, cc_uuid]), label, started_at,
           started_at, false, unnest([true, false])
    FROM (FROM own_sessions UNION ALL SELECT file_id, parent_no FROM own_sessions JOIN kin ON child_no = session_no) o
    JOIN sessions USING (session_no)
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
