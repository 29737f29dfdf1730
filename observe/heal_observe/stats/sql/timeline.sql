-- Logs give many events one instant. Those go by turn, then by step, then as a step unfolds.
SELECT COLUMNS($columns)
FROM log
WHERE "gen_ai.session.id" = $session
ORDER BY
    time_unix_nano,
    try_cast(regexp_extract("gen_ai.turn.id", '\d+$') AS BIGINT),
    "event.name" = 'other' AND "gen_ai.turn.end" IS TRUE,
    try_cast(regexp_extract("gen_ai.step.id", '\d+$') AS BIGINT) NULLS FIRST,
    list_position(['other', 'llm.request', 'llm.response', 'tool.call', 'tool.result'], "event.name"),
    "event.id"
LIMIT $most OFFSET $skip
