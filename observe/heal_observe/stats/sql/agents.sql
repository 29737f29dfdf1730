WITH turns AS (
    SELECT
        agent, session, turn,
        count(*) AS events,
        count(*) FILTER (name = 'llm.response') AS steps,
        sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens, sum(tokens) AS tokens,
        sum(cached_tokens) AS cached_tokens, sum(cost) AS cost,
        -- heal's turns are judged by its verdict. Another agent's is complete if it came to a final answer.
        bool_or(CASE
            WHEN agent = 'heal' THEN fact = 'end' AND outcome IN ('healed', 'green', 'accepted', 'rejected')
            ELSE error IS NULL AND (ends_turn OR finish_reasons[1] IN ('stop', 'end_turn'))
        END) AS completed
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
    count(turn) AS turns,
    count(turn) FILTER (turns.completed) AS completed,
    sum(steps) AS steps,
    sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens, sum(tokens) AS tokens,
    sum(cached_tokens) AS cached_tokens, sum(cost) AS cost,
    coalesce(any_value(setbacks.setbacks), 0) AS setbacks,
    coalesce(any_value(corrections), 0) AS corrections
FROM turns
LEFT JOIN setbacks USING (agent)
GROUP BY agent
ORDER BY sum(tokens) DESC NULLS LAST, agent
