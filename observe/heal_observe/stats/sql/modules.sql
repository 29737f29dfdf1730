-- A run is laid to its first suspect, or else to a file that it edited.
SELECT
    repository,
    coalesce(module, file) AS path,
    count(*) AS runs,
    count(*) FILTER (NOT healed) AS degraded,
    coalesce(sum(failed), 0) AS failed_iterations
FROM runs
LEFT JOIN (
    SELECT session, count(*) FILTER (NOT accepted) AS failed, min(file) AS file FROM candidates GROUP BY session
) USING (session)
WHERE path IS NOT NULL
GROUP BY repository, path
HAVING degraded + failed_iterations > 0
ORDER BY degraded DESC, failed_iterations DESC, path
LIMIT $most
