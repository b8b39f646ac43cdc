-- The links to cache: those that this run did not reach, and those of the evidence that it examined.
CREATE OR REPLACE VIEW all_links AS
FROM stored_links WHERE NOT is_reached(hub)
UNION ALL
SELECT hub, key, bool_and(is_settled)
FROM (
    SELECT hub, unnest(list_append(keys, coalesce(fingerprint, hub))) AS key,
           coalesce(settles_at < until(), true) AS is_settled
    FROM items
    UNION ALL
    -- Which version stands depends on their files' times, which change with every line that is added.
    SELECT key_of(session), key_of(session), false FROM old_versions
)
WHERE key IS NOT NULL AND (key <> hub OR NOT is_settled)
GROUP BY hub, key;
