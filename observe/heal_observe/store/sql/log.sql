-- For DuckDB.

-- name: stored
(SELECT * FROM read_parquet($files, union_by_name = true, hive_partitioning = false)) UNION ALL BY NAME ($empty)

-- name: empty
SELECT $nulls WHERE false

-- name: unstored
CREATE TABLE unstored AS SELECT * FROM logged ANTI JOIN ($stored) USING ("event.id")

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
