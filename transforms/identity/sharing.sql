-- Sessions that hold one transcript or one journal. Grouping by a key for the thing held needs no pairwise comparison.
CREATE OR REPLACE TABLE sharing AS
WITH held AS MATERIALIZED (
    SELECT false AS is_journal, session_no, key
    FROM bindings
    JOIN (SELECT file_id, CASE WHEN content IS NULL THEN hash(path)
                               WHEN has_conversation THEN hash(content)
                               ELSE hash(inode, content) END AS key
          FROM transcripts) USING (file_id)
    UNION ALL
    SELECT false, session_no, hash(path)
    FROM sessions SEMI JOIN (FROM bindings WHERE file_id IS NULL) USING (session_no) WHERE path IS NOT NULL
    UNION ALL
    SELECT true, session_no, hash(located(journal_path)) FROM sessions WHERE journal_path IS NOT NULL
),
crowded AS MATERIALIZED (
    SELECT CASE WHEN is_journal THEN 'journal_collision' ELSE 'shared_source' END AS kind, session_no, key
    FROM held SEMI JOIN (SELECT is_journal, key FROM held GROUP BY ALL HAVING count(*) > 1) USING (is_journal, key)
),
with_parent AS (
    SELECT child.* FROM crowded child JOIN kin ON child_no = child.session_no
    JOIN crowded parent ON parent_no = parent.session_no AND parent.kind = child.kind AND parent.key = child.key
)
FROM crowded ANTI JOIN with_parent USING (kind, key, session_no)
QUALIFY count(*) OVER (PARTITION BY kind, key) > 1;
