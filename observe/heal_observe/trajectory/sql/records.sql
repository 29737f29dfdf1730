SELECT
    "gen_ai.session.id", time_unix_nano, "event.id", "event.name", "gen_ai.agent.type",
    CASE WHEN "gen_ai.agent.scope" = 'subagent' THEN coalesce("gen_ai.agent.id", 'sub-agent') END,
    "gen_ai.turn.id", "gen_ai.step.id", "gen_ai.tool.name", "gen_ai.tool.call.id", "error.type",
    "heal.purpose", "heal.outcome",
    CASE WHEN "event.name" IN ('other', 'llm.response') THEN "workspace.path" END,
    "gen_ai.turn.start",
    "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens", "gen_ai.usage.reasoning.output_tokens",
    "heal.edits",
    CASE "event.name"
        WHEN 'other' THEN "gen_ai.input.messages_delta"
        WHEN 'llm.request' THEN "gen_ai.input.messages"
        WHEN 'llm.response' THEN "gen_ai.output.messages"
        WHEN 'tool.call' THEN "gen_ai.tool.call.arguments"
        WHEN 'tool.result' THEN coalesce("gen_ai.tool.call.result", to_json("error.message"))
    END
FROM log
WHERE "gen_ai.session.id" IN ($sessions) AND ("event.name" != 'llm.request' OR "gen_ai.agent.type" = 'heal')
