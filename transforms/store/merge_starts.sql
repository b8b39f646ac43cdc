CREATE OR REPLACE TABLE merged_starts AS
SELECT run, min(run_id) AS run_id, min(started_at) AS started_at, min(label) AS label, min(producer) AS producer,
       min(backend) AS backend, min(sentinel) AS sentinel, min(minted_by) AS minted_by,
       first(file_id ORDER BY started_at, file_id, line) AS file_id,
       first(line ORDER BY started_at, file_id, line) AS line
FROM starts SEMI JOIN repeated_starts USING (run)
GROUP BY run;

DELETE FROM starts WHERE run IN (FROM repeated_starts);
INSERT INTO starts BY NAME FROM merged_starts;
