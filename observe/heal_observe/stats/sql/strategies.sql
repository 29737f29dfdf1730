-- A strategy rescues a run if its candidate is accepted after an earlier one was not.
SELECT
    strategy AS name,
    count(*) AS runs,
    count(*) FILTER (healed AND won_at IS NOT NULL) AS fixed,
    count(*) FILTER (last_at > 1) AS after_failure,
    count(*) FILTER (healed AND won_at > 1) AS rescued
FROM (
    SELECT session, strategy, max(iteration) AS last_at, max(if(accepted, iteration, NULL)) AS won_at
    FROM candidates
    GROUP BY session, strategy
)
JOIN runs USING (session)
GROUP BY strategy
ORDER BY rescued DESC, 2 DESC, name
