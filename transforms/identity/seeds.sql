-- The keys of what has changed since the cache was written, and of what time alone may change.
CREATE OR REPLACE TABLE reached AS
WITH unchanged AS (SELECT key AS fingerprint FROM stored_links SEMI JOIN newer_items ON key = fingerprint)
SELECT key, bool_or(is_new) AS is_new, 0 AS step
FROM (
    SELECT unnest(list_append(keys, hub)) AS key, true AS is_new
    FROM newer_items ANTI JOIN unchanged USING (fingerprint)
    UNION ALL
    SELECT hub, false FROM stored_links WHERE NOT is_settled
)
WHERE is_a_link(key)
GROUP BY key;
