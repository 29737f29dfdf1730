SELECT session AS run, ended, repository, model, failure, iterations, tokens, cost, run_seconds AS seconds
FROM runs
WHERE healed
ORDER BY ended DESC
LIMIT $most
