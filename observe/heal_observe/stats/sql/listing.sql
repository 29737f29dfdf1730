SELECT session AS id, count(*) OVER () AS total
FROM period
WHERE session IS NOT NULL AND ($agent = '' OR agent = $agent)
    AND ($search = '' OR contains(session, $search) OR contains(folder, $search) OR contains(remote, $search))
GROUP BY session
ORDER BY max(nanos) DESC, session
LIMIT $most OFFSET $skip
