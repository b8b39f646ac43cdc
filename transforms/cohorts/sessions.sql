-- Sweeps of one session move together, so the sample is worth only its Kish size: N² / Σm².
SELECT cohort, count(*) AS sessions, pow(sum(sweeps), 2) / sum(pow(sweeps, 2)) AS effective_size
FROM (SELECT cohort, sum(sweeps) AS sweeps FROM tallies WHERE standing = 'producer' GROUP BY cohort, session)
GROUP BY cohort;
