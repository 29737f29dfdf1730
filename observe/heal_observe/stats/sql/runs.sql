-- The runs that had something to mend, with what all their turns spent, and their candidates.
CREATE TEMP TABLE runs AS
SELECT endings.*, outcome = 'healed' AS healed, coalesce(tokens, 0) AS tokens, if(calls IS NULL, 0, cost) AS cost
FROM endings
LEFT JOIN (
    SELECT session, count(*) AS calls, sum(tokens)::BIGINT AS tokens, sum(cost) AS cost
    FROM period
    WHERE agent = 'heal' AND name = 'llm.response'
    GROUP BY session
) USING (session)
WHERE outcome IN ('healed', 'degraded');

-- Edge tests come after the fix, so they are no try at one.
CREATE TEMP TABLE candidates AS
SELECT session, iteration, strategy, outcome = 'accepted' AS accepted, fingerprint, findings[1] AS failure, files[1] AS file
FROM period
WHERE fact = 'iteration' AND strategy <> 'edge-tests';
