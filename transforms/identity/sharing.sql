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
    SELECT true, session_no, hash(undotted(journal)) FROM sessions WHERE journal IS NOT NULL
),
crowded AS MATERIALIZED (
    FROM held SEMI JOIN (SELECT is_journal, key FROM held GROUP BY ALL HAVING count(*) > 1) USING (is_journal, key)
),
with_parent AS (
    SELECT child.* FROM crowded child JOIN kin ON child_no = child.session_no
    JOIN crowded parent ON parent_no = parent.session_no AND parent.is_journal = child.is_journal
        AND parent.key = child.key
    WHERE NOT child.is_journal
)
FROM crowded ANTI JOIN with_parent USING (is_journal, key, session_no)
QUALIFY count(*) OVER (PARTITION BY is_journal, key) > 1;
