SELECT outcome, count(*) AS runs FROM endings GROUP BY outcome ORDER BY runs DESC, outcome
