SELECT day, count(*) FILTER (runs.healed) AS healed, count(*) FILTER (NOT runs.healed) AS degraded
FROM runs
GROUP BY day
ORDER BY day
