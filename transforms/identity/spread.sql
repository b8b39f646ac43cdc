-- One step outwards from the keys that the last step reached.
INSERT INTO reached
WITH latest AS MATERIALIZED (SELECT key AS found FROM reached WHERE step = $step)
SELECT DISTINCT key, false, $step + 1
FROM (
    SELECT key FROM stored_links SEMI JOIN latest ON hub = found
    UNION ALL
    SELECT hub FROM stored_links SEMI JOIN latest ON key = found
)
ANTI JOIN reached USING (key);
