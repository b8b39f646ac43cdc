-- Line accounting over the whole store. Sweeps are told from their duplicates when they are judged.
WITH events AS (
    SELECT 'sweeps' AS kind, coalesce(sum(sweeps), 0) AS total,
           coalesce(sum(sweeps) FILTER (standing <> 'duplicate'), 0) AS different
    FROM all_tallies
    UNION ALL SELECT 'ledger', count(*), count(DISTINCT digest) FROM stored_ledger
    UNION ALL SELECT 'records', count(*), count(DISTINCT digest) FROM stored_records
),
others AS (
    SELECT kind, count(*) AS total, count(DISTINCT digest) AS different
    FROM stored_rejects WHERE disposition = 'other' GROUP BY kind
),
unreadable AS (SELECT kind, count(*) AS total FROM damage WHERE NOT is_lost GROUP BY kind)
SELECT kind,
       (e.total + coalesce(o.total, 0) + coalesce(u.total, 0))::BIGINT AS read,
       e.different::BIGINT AS accepted,
       (e.total - e.different + coalesce(o.total - o.different, 0))::BIGINT AS duplicate,
       coalesce(o.different, 0) AS other,
       coalesce(u.total, 0) AS unreadable
FROM events e LEFT JOIN others o USING (kind) LEFT JOIN unreadable u USING (kind)
ORDER BY kind DESC;
