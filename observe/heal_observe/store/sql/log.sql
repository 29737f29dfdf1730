-- For DuckDB.

-- name: staged
SELECT * FROM read_json($path, format = 'newline_delimited', columns = $columns, maximum_object_size = $longest)

-- name: entries
SELECT $names,
    CASE WHEN kind != 'other' THEN left(id, 16) END AS span_id,
    CASE WHEN kind = 'llm.response' THEN model END AS "gen_ai.response.model",
    input + output AS "gen_ai.usage.total_tokens"
FROM ($entries) LEFT JOIN ($contexts) USING (context)

-- name: both
($first) UNION ALL BY NAME ($second)

-- name: current
SELECT * FROM ($rows)
WHERE concat("event.id", ' ', coalesce("heal.revision", 0)) NOT IN (SELECT unnest(CAST($outdated::JSON AS VARCHAR[])))

-- name: stored
SELECT * FROM read_parquet($files, union_by_name = true, hive_partitioning = false)

-- name: write
COPY ($rows) TO $path (FORMAT parquet, COMPRESSION snappy, ROW_GROUP_SIZE 32768)

-- name: collisions
SELECT old.filename, "event.id", coalesce(new."heal.revision", 0) > coalesce(old."heal.revision", 0)
FROM read_parquet($files, hive_partitioning = false) AS old
JOIN read_parquet($path, hive_partitioning = false) AS new USING ("event.id")

-- name: without
SELECT * FROM ($rows) WHERE "event.id" NOT IN (SELECT unnest(CAST($ids::JSON AS VARCHAR[])))

-- name: since
SELECT * FROM ($rows) WHERE time_unix_nano >= $time

-- name: older
SELECT filename, count(*) FROM read_parquet($files, hive_partitioning = false) WHERE time_unix_nano < $time GROUP BY 1

-- name: older_ids
SELECT "event.id" FROM read_parquet($file, hive_partitioning = false) WHERE time_unix_nano < $time

-- name: empty
SELECT $nulls WHERE false

-- name: unstored
CREATE TABLE unstored AS SELECT * FROM ($staged) ANTI JOIN ($stored) USING ("event.id")

-- name: with_unstored
$rows UNION ALL BY NAME SELECT * FROM unstored

-- name: view
CREATE VIEW log AS SELECT make_timestamp(time_unix_nano // 1000) AS "time", $columns FROM ($rows)

-- name: confine
SET parquet_metadata_cache = true;
SET allowed_paths = $files;
SET enable_external_access = false;

-- name: lock
SET lock_configuration = true

-- name: edits
SELECT "event.id", "time", "gen_ai.agent.type", "gen_ai.session.id", "gen_ai.request.model", "workspace.path", "heal.edits"
FROM log WHERE "heal.edits" IS NOT NULL AND list_contains($agents, "gen_ai.agent.type") ORDER BY time_unix_nano

-- name: told
SELECT "gen_ai.session.id", list("event.id") FROM log
WHERE "gen_ai.agent.type" = $agent AND ("event.name" = 'llm.response' OR "gen_ai.turn.start") GROUP BY 1

-- name: unpacked
SELECT encode(coalesce(json::VARCHAR, '?'))
FROM read_ndjson_objects($path, compression = 'zstd', ignore_errors = true, maximum_object_size = $longest)

-- name: as_json
SELECT to_json(heal_answer) FROM heal_answer

-- name: as_text
SELECT CAST(COLUMNS(*) AS VARCHAR) FROM heal_answer
