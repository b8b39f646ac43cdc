-- The links to cache: those that this run did not reach, and those of the evidence that it examined.
CREATE OR REPLACE VIEW all_links WITH (defer_binding) AS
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
    UNION ALL
    -- Ingest takes these for versions of one record, so either may vanish when their file is rewritten.
    SELECT key_of(session_id), key_of(session_id), false FROM chosen_records
    WHERE NOT is_uuid(session_id)
    GROUP BY session_id, recorded_at, is_ref HAVING count(*) > 1
)
WHERE is_a_link(key) AND (key <> hub OR NOT is_settled)
GROUP BY hub, key;
