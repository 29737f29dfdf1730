SELECT day, agent, sum(tokens) AS tokens
FROM period
WHERE name = 'llm.response' AND tokens > 0
GROUP BY day, agent
ORDER BY day
