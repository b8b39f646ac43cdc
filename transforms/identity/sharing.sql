-- Sessions that hold one transcript or one journal. Grouping by a key for the thing held needs no pairwise comparison.
CREATE OR REPLACE TABLE sharing AS
WITH holdings AS NOT MATERIALIZED (
    SELECT 'shared_source' AS kind, b.session_no,
           CASE WHEN t.content IS NULL THEN coalesce(t.path, s.path)
                WHEN t.has_conversation THEN t.content
                ELSE t.inode || t.content END AS held
    FROM bindings b JOIN sessions s USING (session_no) LEFT JOIN transcripts t USING (file_id)
    UNION ALL
    SELECT 'journal_collision', session_no, located(journal_path) FROM sessions WHERE journal_path IS NOT NULL
),
held AS MATERIALIZED (SELECT kind, session_no, hash(held) AS key FROM holdings WHERE held IS NOT NULL),
crowded AS MATERIALIZED (FROM held SEMI JOIN (SELECT kind, key FROM held GROUP BY ALL HAVING count(*) > 1) USING (kind, key)),
with_parent AS (
    SELECT child.* FROM crowded child JOIN kin ON child_no = child.session_no
    JOIN crowded parent ON parent_no = parent.session_no AND parent.kind = child.kind AND parent.key = child.key
)
FROM crowded ANTI JOIN with_parent USING (kind, key, session_no)
QUALIFY count(*) OVER (PARTITION BY kind, key) > 1;
