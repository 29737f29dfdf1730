WITH turns AS (
    SELECT
        agent, session, turn,
        count(*) AS events,
        count(*) FILTER (name = 'llm.response') AS steps,
        sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens, sum(tokens) AS tokens,
        sum(cached_tokens) AS cached_tokens, sum(cost) AS cost,
        turn IS NOT NULL AND bool_or(scope IS DISTINCT FROM 'subagent') AS human,
        coalesce(
            -- By the turn's own end, which for heal is the verdict.
            bool_or(if(ends_turn, error IS NULL AND coalesce(outcome, '') NOT IN ('degraded', 'error'), NULL)),
            -- Where a log marks no end: the model had the last word.
            agent <> 'heal' AND max(if(name = 'llm.response' AND error IS NULL, nanos, NULL))
                > max(if(name IN ('tool.call', 'tool.result'), nanos, 0))
        ) AS completed
    FROM period
    GROUP BY agent, session, turn
),
-- A setback is a tool that failed in a turn, or for heal a candidate. It is corrected if its last use there worked.
setbacks AS (
    SELECT agent, count(*) AS setbacks, count(*) FILTER (worked > failed) AS corrections
    FROM (
        SELECT agent, max(if(bad, nanos, NULL)) AS failed, max(if(bad, NULL, nanos)) AS worked
        FROM (
            SELECT agent, turn, tool, nanos, coalesce(error IS NOT NULL OR outcome <> 'accepted', false) AS bad
            FROM period
            WHERE name = 'tool.result' OR fact = 'iteration'
        )
        GROUP BY agent, hash(turn, tool)
    )
    WHERE failed IS NOT NULL
    GROUP BY agent
)
SELECT
    agent AS name,
    sum(events) AS events,
    count(DISTINCT session) AS sessions,
    count(*) FILTER (human) AS turns,
    count(*) FILTER (human AND turns.completed) AS completed,
    sum(steps) AS steps,
    sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens, sum(tokens) AS tokens,
    sum(cached_tokens) AS cached_tokens, sum(cost) AS cost,
    coalesce(any_value(setbacks.setbacks), 0) AS setbacks,
    coalesce(any_value(corrections), 0) AS corrections
FROM turns
LEFT JOIN setbacks USING (agent)
GROUP BY agent
ORDER BY sum(tokens) DESC NULLS LAST, agent
