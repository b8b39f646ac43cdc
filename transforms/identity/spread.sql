-- One step outwards from the keys that the last step reached.
INSERT INTO reached
WITH latest AS MATERIALIZED (SELECT key AS found, step FROM reached WHERE step = (SELECT max(step) FROM reached))
SELECT DISTINCT key, false, step + 1
FROM (
    SELECT key, step FROM stored_links JOIN latest ON hub = found
    UNION ALL
    SELECT hub, step FROM stored_links JOIN latest ON key = found
)
ANTI JOIN reached USING (key);
