-- Keyed by the path in which the damage was first seen, so that rotating the file keeps its finding.
SELECT kind || ':' || origin AS subject, count(*) AS count, max(generation) AS evidence_generation,
       hex(sum(digest)) AS fingerprint,
       CASE WHEN bool_or(is_lost) THEN 'lost_rows'
            WHEN kind = 'ledger' AND bool_or(is_unread_rest OR reason = an_array())
                THEN 'unread_ledger' ELSE kind END AS cause,
       first(path ORDER BY generation DESC, line) AS path,
       first(line ORDER BY generation DESC, line) AS line,
       CASE
           WHEN bool_or(is_lost) THEN ''
           WHEN count(*) = 1 THEN '1 unreadable line: '
           ELSE count(*) || ' unreadable lines, such as: '
       END || first(reason ORDER BY generation DESC, line) AS detail
FROM damage
GROUP BY kind, origin;
