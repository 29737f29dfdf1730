SELECT coalesce(turn, session) AS turn, outcome, repository_of(remote, folder) AS repository, reason,
    findings AS failures, files AS modules, message AS report
FROM period
WHERE session = $session AND fact = 'end'
ORDER BY nanos DESC
LIMIT 1
