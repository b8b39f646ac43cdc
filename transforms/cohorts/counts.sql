SELECT cohort, day, standing, reason,
       CASE WHEN reason IS NOT NULL THEN backend END AS backend,
       CASE WHEN reason IS NULL OR reason = 'no_verdict' THEN verdict END AS verdict,
       sum(sweeps)::BIGINT AS sweeps, min(first_ts) AS first_ts, max(last_ts) AS last_ts
FROM tallies
WHERE standing <> 'duplicate'
GROUP BY ALL;
