-- For DuckDB, on the view `log`.

-- name: stamps
SELECT coalesce("gen_ai.session.id", ''), count(*) || ':' || bit_xor(hash("event.id", "heal.revision"))
FROM log GROUP BY 1

-- name: choose
CREATE TEMP TABLE wanted AS SELECT unnest(CAST(?::JSON AS VARCHAR[])) AS session

-- name: chosen
CREATE TEMP VIEW chosen AS
SELECT
    session, "event.id" AS id, time_unix_nano AS time, "gen_ai.agent.type" AS agent, "user.id" AS "user",
    "host.name" AS host, CASE WHEN "gen_ai.agent.scope" = 'subagent' THEN "gen_ai.agent.id" END AS subagent,
    "gen_ai.tool.name" AS tool, CASE WHEN "event.name" LIKE 'tool.%' THEN coalesce("gen_ai.tool.call.id", span_id) END AS call,
    "workspace.path" AS workspace, "event.name" AS name, "error.type" IS NOT NULL AS failed,
    "gen_ai.turn.start" AS is_prompt,
    "gen_ai.tool.call.arguments" AS arguments, "gen_ai.tool.call.result" AS result,
    coalesce("gen_ai.input.messages_delta", "gen_ai.input.messages") AS input,
    "gen_ai.system_instructions" AS instructions, "gen_ai.output.messages" AS output
FROM (
    SELECT "gen_ai.session.id" AS session, * FROM log WHERE "gen_ai.session.id" IN (FROM wanted)
    UNION ALL SELECT '', * FROM log WHERE "gen_ai.session.id" IS NULL AND '' IN (FROM wanted)
)

-- name: shown
SELECT session, id, time, agent, "user", host, subagent, tool, call, workspace, name = 'tool.result', failed AND name = 'tool.result',
    CASE WHEN name = 'tool.result' THEN coalesce(result::VARCHAR, 'null')
    ELSE '[' || concat_ws(',', input::VARCHAR, instructions::VARCHAR, output::VARCHAR) || ']' END
FROM chosen WHERE name = 'tool.result' OR coalesce(input, instructions, output) IS NOT NULL

-- name: calls
SELECT session, id, time, agent, "user", host, subagent, tool, call, workspace, arguments::VARCHAR
FROM chosen WHERE name = 'tool.call' AND arguments IS NOT NULL ORDER BY session, time, id

-- name: sessions
SELECT session, min(agent), min("user"), min(host), max(time), count(*) FILTER (name = 'tool.call'),
    bool_or((name = 'tool.call' AND arguments IS NULL) OR (coalesce(is_prompt, false) AND input IS NULL))
FROM chosen GROUP BY session
