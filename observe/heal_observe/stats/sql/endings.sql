-- A run counts once, by its latest turn.
CREATE TEMP TABLE endings AS
SELECT
    session, coalesce(turn, session) AS turn, seconds AS ended, day,
    repository_of(remote, folder) AS repository, model, outcome, reason,
    iterations, run_seconds, fingerprint, findings[1] AS failure, error_kind, files[1] AS module
FROM period
WHERE fact = 'end' AND command IS DISTINCT FROM 'verify' AND session IS NOT NULL AND outcome IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY session ORDER BY nanos DESC) = 1;
