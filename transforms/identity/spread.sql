-- One step outwards from the keys that the last step reached.
INSERT INTO reached
WITH latest AS MATERIALIZED (SELECT key AS found FROM reached WHERE step = last_step())
SELECT DISTINCT key, false, last_step() + 1
FROM (
    SELECT key FROM stored_links SEMI JOIN latest ON hub = found
    UNION ALL
    SELECT hub FROM stored_links SEMI JOIN latest ON key = found
)
ANTI JOIN reached USING (key);
