SELECT min(journal) AS subject, subject AS path, list_sort(list(session)) AS sessions,
       list_sort(list_distinct(list(label))) AS labels, min(harness) AS harness, max(occurred_at) AS occurred_at,
       count(*) AS count, count(*) || ' sessions name one journal, so one may have overwritten another' AS detail
FROM (SELECT * EXCLUDE (path) FROM troubled) JOIN sharing USING (session_no)
WHERE is_journal
GROUP BY key
ORDER BY sessions;
