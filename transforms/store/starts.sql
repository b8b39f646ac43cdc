-- One row for each run that the ledger saw born. A start that was written twice is one start.
CREATE OR REPLACE TABLE starts AS
SELECT label, run_id, ts AS started_at, producer, backend, sentinel, minted_by, file_id, line,
       CASE WHEN run_id IS NULL THEN hash(label, ts) ELSE hash(run_id) END AS run
FROM stored_ledger
WHERE event = 'session:start';

CREATE OR REPLACE TABLE repeated_starts AS SELECT run FROM starts GROUP BY run HAVING count(*) > 1;
