-- A later run may take a label, and so a file's name. A finding is about the run in a file if it falls in its span.
CREATE OR REPLACE VIEW file_runs WITH (defer_binding) AS
WITH files AS (
    -- Packing may give the same bytes a new time.
    SELECT file_id, file_run(folder, stem) AS subject, stem, opening, has_conversation, began_at,
           min(active_at) OVER same_bytes AS written_at, max(greatest(began_at, active_at)) OVER same_bytes AS last_at
    FROM transcripts WHERE dedicated IS NOT NULL
    WINDOW same_bytes AS (PARTITION BY folder, stem, opening)
),
born AS (
    SELECT f.*, coalesce(began_at, max(st.started_at)) AS born_at
    FROM files f LEFT JOIN chosen_starts st ON st.label = f.stem AND st.started_at <= f.written_at
    GROUP BY f.file_id, subject, stem, opening, has_conversation, began_at, written_at, last_at
)
SELECT * REPLACE (
    if(born_at IS NULL OR is_uuid(stem), '-infinity', plus_seconds(born_at, -skew_seconds())) AS born_at,
    if(last_at = max(last_at) OVER (PARTITION BY subject) OR is_uuid(stem), 'infinity', last_at) AS last_at)
FROM born;

-- The findings that earlier runs raised about each such orphan.
CREATE OR REPLACE VIEW earlier_orphans WITH (defer_binding) AS
SELECT o.file_id, list(f.id ORDER BY f.occurred_at DESC, f.id) AS ids,
       min(f.occurred_at) FILTER (f.state <> 'resolved') AS first_dated
FROM orphans o JOIN file_runs r USING (file_id)
JOIN chosen_findings f ON f.subject = o.subject AND f.occurred_at BETWEEN born_at AND last_at
GROUP BY o.file_id;
