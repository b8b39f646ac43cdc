CREATE OR REPLACE TABLE label_uses AS
SELECT label, count(*) AS starts, min(started_at) AS first_start, max(started_at) AS last_start
FROM starts WHERE started_at < until() GROUP BY label;

SELECT count(*) AS labels, count(*) FILTER (starts > 1) AS reused, coalesce(sum(starts), 0)::BIGINT AS starts,
       (SELECT count(DISTINCT epoch_us(started_at) // 86400000000) FROM starts WHERE started_at < until()) AS days
FROM label_uses;
