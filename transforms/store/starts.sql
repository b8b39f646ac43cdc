-- One row for each run that the ledger saw born. A start that was written twice is one start.
CREATE OR REPLACE TABLE starts AS
WITH written AS NOT MATERIALIZED (
    SELECT label, run_id, ts AS started_at, producer, backend, sentinel, minted_by, file_id, line,
           CASE WHEN run_id IS NULL THEN hash(label, ts) ELSE hash(run_id) END AS run
    FROM stored_ledger
    WHERE event = 'session:start'
),
repeated AS MATERIALIZED (SELECT run FROM written GROUP BY run HAVING count(*) > 1)
FROM written ANTI JOIN repeated USING (run)
UNION ALL BY NAME
SELECT run, min(run_id) AS run_id, min(started_at) AS started_at, min(label) AS label, min(producer) AS producer,
       min(backend) AS backend, min(sentinel) AS sentinel, min(minted_by) AS minted_by,
       first(file_id ORDER BY started_at, file_id, line) AS file_id,
       first(line ORDER BY started_at, file_id, line) AS line
FROM written SEMI JOIN repeated USING (run)
GROUP BY run;
