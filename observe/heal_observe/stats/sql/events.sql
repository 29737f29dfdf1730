-- The period's events, under short names.
CREATE TEMP VIEW period AS
SELECT
    time_unix_nano AS nanos,
    time_unix_nano / 1e9 AS seconds,
    DATE '1970-01-01' + (time_unix_nano // 86400000000000)::INTEGER AS day,
    "event.name" AS name,
    coalesce("gen_ai.agent.type", 'unknown') AS agent,
    "gen_ai.session.id" AS session,
    "gen_ai.turn.id" AS turn,
    "gen_ai.turn.start" AS starts_turn,
    "gen_ai.input.messages_delta" AS prompt,
    "gen_ai.turn.end" AS ends_turn,
    "gen_ai.agent.scope" AS scope,
    "git.repo" AS remote,
    coalesce("workspace.current_root", "workspace.path") AS folder,
    coalesce("gen_ai.request.model", "gen_ai.response.model") AS model,
    "gen_ai.usage.input_tokens" AS input_tokens,
    "gen_ai.usage.output_tokens" AS output_tokens,
    "gen_ai.usage.total_tokens" AS tokens,
    "gen_ai.usage.cache_read.input_tokens" AS cached_tokens,
    "gen_ai.usage.total_cost" AS cost,
    "gen_ai.tool.name" AS tool,
    "gen_ai.tool.call.duration" AS milliseconds,
    "error.type" AS error,
    "heal.event" AS fact,
    "heal.command" AS command,
    "heal.outcome" AS outcome,
    "heal.reason" AS reason,
    "heal.iteration" AS iteration,
    "heal.iterations" AS iterations,
    "heal.seconds" AS run_seconds,
    "heal.strategy" AS strategy,
    "heal.fingerprint" AS fingerprint,
    "heal.findings" AS findings,
    extra ->> '$."heal.error_kind"' AS error_kind,
    "heal.files" AS files,
    "heal.message" AS message
FROM log
WHERE time_unix_nano >= getvariable('since');

CREATE TEMP MACRO repository_of(remote, folder) AS coalesce(remote, nullif(parse_filename(folder), ''));
