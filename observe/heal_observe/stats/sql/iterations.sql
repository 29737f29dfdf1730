-- A remembered fix takes none.
SELECT iterations, count(*) AS runs FROM runs WHERE healed AND iterations >= 0 GROUP BY iterations ORDER BY iterations
