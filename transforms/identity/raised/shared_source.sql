WITH sharers AS (
    SELECT key, session, label, harness, occurred_at, proof, read_bytes, edges, coalesce(examined_path, path) AS path
    FROM troubled JOIN sharing USING (session_no)
    WHERE NOT is_journal
),
shared AS (
    SELECT first(path ORDER BY occurred_at, session) AS path, list_sort(list(session)) AS sessions,
           list_sort(list_distinct(list(label))) AS labels, min(harness) AS harness, max(occurred_at) AS occurred_at,
           count(*) AS count, bool_and(regexp_matches(undotted(path), scratch_pattern())) AS is_scratch,
           CASE WHEN count(DISTINCT path) = 1 THEN 'same_path' ELSE 'same_content' END AS cause,
           CASE WHEN count(DISTINCT path) > 1 THEN min(read_bytes || ' ' || edges) END AS fingerprint,
           -- A UUID outranks a label or a file name.
           coalesce(list(session) FILTER (proof IN ('sentinel', 'native_id')),
                    list(session) FILTER (proof IS NOT NULL)) AS proven
    FROM sharers
    GROUP BY key
)
SELECT * EXCLUDE (proven), path AS subject, CASE WHEN len(proven) = 1 THEN proven[1] END AS owner,
       count || ' sessions are on one transcript; '
       || coalesce('its proven owner is ' || owner, 'no one owner is proven') AS detail
FROM shared
ORDER BY sessions;
