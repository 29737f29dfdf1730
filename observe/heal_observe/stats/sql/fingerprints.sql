-- The failures that more than one run began with or ran into.
SELECT
    met.fingerprint,
    count(*) AS runs,
    count(*) FILTER (NOT healed) AS degraded,
    arg_max(met.failure, ended) AS example,
    arg_max(session, ended) AS latest_run
FROM (
    SELECT session, fingerprint, any_value(failure) AS failure
    FROM (SELECT session, fingerprint, failure FROM runs UNION ALL SELECT session, fingerprint, failure FROM candidates)
    WHERE fingerprint <> ''
    GROUP BY session, fingerprint
) AS met
JOIN runs USING (session)
GROUP BY met.fingerprint
HAVING count(*) > 1
ORDER BY 2 DESC, 3 DESC, 1
LIMIT $most
