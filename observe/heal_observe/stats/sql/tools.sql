WITH used AS (
    SELECT
        agent, tool, count(*) AS calls, count(error) AS failures, count(milliseconds) AS timed_calls,
        sum(milliseconds) / 1000 AS seconds,
        row_number() OVER (PARTITION BY agent ORDER BY count(*) DESC, tool) AS place
    FROM period
    WHERE name = 'tool.result'
    GROUP BY agent, tool
)
SELECT
    agent, if(place <= $most, tool, NULL) AS name, sum(calls) AS calls, sum(failures) AS failures,
    sum(timed_calls) AS timed_calls, sum(seconds) AS seconds
FROM used
GROUP BY 1, 2
ORDER BY min(place)
