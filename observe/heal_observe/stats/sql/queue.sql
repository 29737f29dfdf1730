SELECT session AS run, turn, ended, repository, model, error_kind, reason, failure, iterations, count(*) OVER () AS total
FROM endings
WHERE outcome = 'degraded' AND (turn IN (SELECT unnest($marked::JSON::VARCHAR[]))) = $reviewed
ORDER BY ended DESC, run
LIMIT $most OFFSET $skip
