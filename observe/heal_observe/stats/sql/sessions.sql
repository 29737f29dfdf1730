SELECT
    session AS id,
    min(agent) AS agent,
    min(seconds) AS began,
    max(seconds) AS ended,
    repository_of(max(remote), min(folder)) AS repository,
    arg_max(model, nanos) FILTER (scope IS DISTINCT FROM 'subagent') AS model,
    coalesce(
        arg_min(findings[1], nanos) FILTER (fact = 'end'),
        arg_min(prompt, nanos) FILTER (starts_turn) ->> '$[0].parts[0].content'
    )[:200] AS subject,
    arg_max(outcome, nanos) FILTER (fact = 'end') AS outcome,
    count(*) AS events,
    count(*) FILTER (name = 'llm.response') AS steps,
    count(error) AS failures,
    sum(tokens) AS tokens,
    sum(cost) AS cost
FROM period
WHERE session IN (SELECT unnest($ids))
GROUP BY session
ORDER BY ended DESC, session
