SELECT kind || ':' || path AS subject, path, kind AS cause, 'This ' || kind || ' source ' || min(u.cause) AS detail
FROM unavailable u
GROUP BY kind, path;
