-- Each errand of a sub-agent stays in one piece, at the time when it began, but never before the session's own start.
WITH own AS NOT MATERIALIZED (
    SELECT *, "gen_ai.session.id" AS session, coalesce("gen_ai.turn.id", '') AS request,
        CASE WHEN "gen_ai.agent.scope" = 'subagent' THEN coalesce("gen_ai.agent.id", 'sub-agent') ELSE '' END AS thread
    FROM log
    WHERE "gen_ai.session.id" IN ($sessions) AND ("event.name" != 'llm.request' OR "gen_ai.agent.type" = 'heal')
), errands AS (
    SELECT session, thread, request, min(time_unix_nano) AS began FROM own WHERE thread != '' GROUP BY ALL
), openings AS (
    SELECT session, min(time_unix_nano) AS opened FROM own WHERE thread = '' GROUP BY ALL
)
SELECT
    session, "event.id", "event.name", "gen_ai.agent.type", thread, "gen_ai.step.id",
    "gen_ai.tool.name", "gen_ai.tool.call.id", "error.type" IS NOT NULL, "heal.purpose", "heal.outcome",
    "gen_ai.turn.start",
    "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens", "gen_ai.usage.reasoning.output_tokens",
    "heal.edits",
    encode(CASE "event.name"
        WHEN 'other' THEN "gen_ai.input.messages_delta"
        WHEN 'llm.request' THEN "gen_ai.input.messages"
        WHEN 'llm.response' THEN "gen_ai.output.messages"
        WHEN 'tool.call' THEN "gen_ai.tool.call.arguments"
        WHEN 'tool.result' THEN coalesce("gen_ai.tool.call.result", to_json("error.message"))
    END)
FROM own LEFT JOIN errands USING (session, thread, request) LEFT JOIN openings USING (session)
-- Logs give many events one instant. Those go by turn, then by step, then as a step unfolds.
ORDER BY
    session, CASE WHEN thread = '' THEN time_unix_nano ELSE greatest(began, opened) END, thread, time_unix_nano,
    try_cast(regexp_extract(request, '\d+$$') AS BIGINT),
    try_cast(regexp_extract("gen_ai.step.id", '\d+$$') AS BIGINT) NULLS FIRST,
    list_position(['other', 'llm.request', 'llm.response', 'tool.call', 'tool.result'], "event.name"),
    "event.id"
