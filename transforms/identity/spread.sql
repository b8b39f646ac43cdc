-- One step outwards from the keys that the last step reached.
INSERT INTO reached
WITH latest AS MATERIALIZED (FROM reached WHERE step = (SELECT max(step) FROM reached))
SELECT DISTINCT key, false, (SELECT max(step) + 1 FROM latest)
FROM (
    SELECT unnest([hub, key]) AS key FROM stored_links
    WHERE hub IN (SELECT key FROM latest) OR key IN (SELECT key FROM latest)
)
ANTI JOIN reached USING (key);
