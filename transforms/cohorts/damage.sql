-- Unreadable sweep lines, with the time of the next readable row in their file. One whose previous row is past
-- `until` is no cohort's in this window. Rows that a repair lost could be anyone's.
WITH lines AS (SELECT *, place(line, piece) AS place FROM damage WHERE kind = 'sweeps' OR is_lost),
readable AS MATERIALIZED (
    SELECT file_id, place(line, piece) AS place, ts FROM stored_sweeps WHERE file_id IN (SELECT file_id FROM lines)
)
SELECT l.kind, l.origin, l.path, l.generation, l.is_provisional, later.ts AS next_ts,
       count(*) AS lines, min(l.line) AS line
FROM lines l
ASOF LEFT JOIN readable earlier ON l.file_id = earlier.file_id AND l.place > earlier.place
ASOF LEFT JOIN readable later ON l.file_id = later.file_id AND l.place < later.place
WHERE coalesce(earlier.ts < until(), true)
GROUP BY ALL
ORDER BY l.path, line;
