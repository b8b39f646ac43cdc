SELECT count(*) AS labels, count(*) FILTER (starts > 1) AS reused, coalesce(sum(starts), 0)::BIGINT AS starts,
       (SELECT count(DISTINCT epoch_us(started_at) // 86400000000) FROM starts WHERE started_at < until()) AS days
FROM (SELECT count(*) AS starts FROM starts WHERE started_at < until() GROUP BY label);
