-- The price of a fix includes the runs that found none. Runs on a model with no known price are left out of the cost.
SELECT
    CASE grouping(repository, model, error_kind)
        WHEN 3 THEN 'repository' WHEN 5 THEN 'model' WHEN 6 THEN 'error_kind' ELSE 'overall'
    END AS aspect,
    coalesce(repository, model, error_kind) AS name,
    count(*) FILTER (runs.healed) AS healed,
    count(*) FILTER (NOT runs.healed) AS degraded,
    avg(iterations) FILTER (runs.healed) AS iterations_per_fix,
    sum(tokens) / nullif(count(*) FILTER (runs.healed), 0) AS tokens_per_fix,
    if(count(cost) FILTER (tokens > 0) = 0 AND sum(tokens) > 0, NULL, sum(cost))
        / nullif(count(cost) FILTER (runs.healed), 0) AS cost_per_fix,
    median(run_seconds) FILTER (runs.healed) AS seconds_per_fix
FROM runs
GROUP BY GROUPING SETS ((), (repository), (model), (error_kind))
QUALIFY row_number() OVER (PARTITION BY aspect ORDER BY count(*) DESC, name) <= $most
ORDER BY count(*) DESC, name
