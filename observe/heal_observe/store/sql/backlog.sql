-- For DuckDB: the events that a sink's ledger lacks.

-- name: find
CREATE TEMP MACRO key_of(id, revision) AS md5_number_lower(concat(id, ' ', revision));
CREATE TEMP TABLE due AS
SELECT filename AS file, key_of("event.id", "heal.revision") AS key
FROM ($rows)
ANTI JOIN read_csv($ledger, header = false, auto_detect = false, columns = {'done': 'UBIGINT'}) ON key_of("event.id", "heal.revision") = done

-- name: keyed
SELECT filename, "event.id", "heal.revision"
FROM read_parquet($files, union_by_name = true, hive_partitioning = false)

-- name: counts
SELECT file, count(*) FROM due GROUP BY file

-- name: events
SELECT key_of("event.id", "heal.revision"), to_json(event)
FROM read_parquet($file, hive_partitioning = false) AS event
WHERE key_of("event.id", "heal.revision") IN (SELECT key FROM due WHERE file = $file)
ORDER BY time_unix_nano
