-- A run that is resumed may be started again under another version. What it was born with stands.
CREATE OR REPLACE MACRO at_birth(field, moment) AS arg_min(field, (moment, field));

CREATE OR REPLACE TABLE merged_starts AS
SELECT run, min(run_id) AS run_id, min(started_at) AS started_at, min(minted_by) AS minted_by,
       at_birth(label, started_at) AS label, at_birth(producer, started_at) AS producer,
       at_birth(backend, started_at) AS backend, at_birth(sentinel, started_at) AS sentinel,
       first(file_id ORDER BY started_at, file_id, line) AS file_id,
       first(line ORDER BY started_at, file_id, line) AS line
FROM starts SEMI JOIN repeated_starts USING (run)
GROUP BY run;

DELETE FROM starts WHERE run IN (FROM repeated_starts);
INSERT INTO starts BY NAME FROM merged_starts;
