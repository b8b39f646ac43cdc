-- The state of each session. Of several files that prove it, the earliest is its own and the later ones are copies.
CREATE OR REPLACE TABLE bindings AS
WITH rivals AS (SELECT session_no FROM tried GROUP BY ALL HAVING count(*) > 1),
best AS (
    FROM tried ANTI JOIN rivals USING (session_no)
    UNION ALL
    (FROM tried SEMI JOIN rivals USING (session_no)
     QUALIFY row_number() OVER (
         PARTITION BY session_no
         ORDER BY is_vetoed AND NOT is_via_parent DESC, is_present DESC, proof IS NULL, is_via_parent, proof = 'label',
                  began_at NULLS LAST, modified_at, file_id) = 1)
),
stated AS (
    SELECT s.session_no, best.is_via_parent, best.is_stem_right,
           CASE WHEN best.is_present THEN best.file_id ELSE coalesce(r.file_id, best.file_id) END AS file_id,
           CASE WHEN best.is_present THEN best.proof END AS proof, best.cause,
           -- Its source is out of reach, so what we know of the file may be old.
           CASE WHEN best.is_present THEN best.is_unseen
                ELSE coalesce(regexp_matches(s.path, unavailable_pattern()), false) END AS is_out_of_reach,
           coalesce(s.path IS NOT NULL AND NOT best.is_recorded, false) AS is_substituted,
           CASE
               WHEN best.is_present AND best.proof IS NOT NULL THEN if(s.path IS NULL, 'found', 'bound')
               WHEN best.is_present THEN if(s.is_testable, 'mismatch', 'unproven')
               -- An end that has not happened yet is a clock's error, and buys no time.
               WHEN seconds_from(if(seconds_from(clock(), s.ended_at) > skew_seconds(), s.occurred_at, s.ended_at),
                                 until()) < grace_seconds() OR is_out_of_reach THEN 'pending'
               WHEN s.path IS NOT NULL OR best.file_id IS NOT NULL THEN 'missing'
               ELSE 'unlinked'
           END AS state
    FROM sessions s JOIN recorded r USING (session_no) LEFT JOIN best USING (session_no)
)
SELECT * REPLACE (CASE WHEN state = 'mismatch' THEN cause END AS cause) FROM stated;
