-- Declared parents and children. Where two sessions each name the other, one direction is enough.
CREATE OR REPLACE TABLE kin AS
WITH named AS (
    SELECT session_no, occurred_at, ended_at, true AS is_child,
           lower(unnest([parent_id, if(list_contains([lower(session_id), cc_uuid, lower(label)], lower(owner_id)),
               NULL, owner_id)])) AS other_id
    FROM sessions WHERE parent_id IS NOT NULL OR owner_id IS NOT NULL
    UNION ALL
    SELECT session_no, occurred_at, ended_at, false, unnest(child_ids) FROM sessions WHERE child_ids IS NOT NULL
),
edges AS MATERIALIZED (
    SELECT DISTINCT CASE WHEN is_child THEN n.session_no ELSE o.session_no END AS child_no,
                    CASE WHEN is_child THEN o.session_no ELSE n.session_no END AS parent_no
    FROM (SELECT session_no, occurred_at, ended_at, unnest([lower(session_id), cc_uuid, lower(label)]) AS other_id
        FROM sessions) o
    JOIN named n USING (other_id)
    WHERE n.session_no <> o.session_no
      AND (strlen(other_id) > 4 OR abs(seconds_from(n.occurred_at, o.occurred_at)) <= max_session_seconds())
    -- Of the runs with one label, it names the one whose span lies nearest to its own.
    QUALIFY strlen(other_id) > 4 OR rank() OVER (PARTITION BY n.session_no, other_id, is_child ORDER BY
        greatest(0, seconds_from(o.ended_at, n.occurred_at), seconds_from(n.ended_at, o.occurred_at))) = 1
)
FROM edges e
ANTI JOIN edges back ON e.child_no = back.parent_no AND e.parent_no = back.child_no AND e.child_no < e.parent_no;
