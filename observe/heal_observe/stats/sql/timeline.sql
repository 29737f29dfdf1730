-- Of events at one instant, a call comes before its result.
SELECT *
FROM log
WHERE "gen_ai.session.id" = $session
ORDER BY
    time_unix_nano,
    list_position(['other', 'llm.request', 'llm.response', 'tool.call', 'tool.result'], "event.name"),
    "event.id"
LIMIT $most OFFSET $skip
