-- For SQLite.

-- name: create
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS segments (name TEXT PRIMARY KEY, size INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS checkpoints (reader TEXT, source TEXT, stamp TEXT, state BLOB, PRIMARY KEY (reader, source));
CREATE TABLE IF NOT EXISTS counts (reader TEXT PRIMARY KEY, events INTEGER NOT NULL, unknown INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS forgotten (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS keys (segment TEXT PRIMARY KEY, keys BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS stamps ON checkpoints (reader, source, stamp);
PRAGMA user_version = $version;
COMMIT;

-- name: segments
SELECT name, size FROM segments ORDER BY rowid

-- name: add
INSERT INTO segments VALUES (?, ?)

-- name: remove
DELETE FROM segments WHERE name = ?

-- name: keys
SELECT segment, keys FROM keys

-- name: unkeyed
SELECT name FROM segments WHERE name NOT IN (SELECT segment FROM keys)

-- name: add_keys
INSERT INTO keys VALUES (?, ?)

-- name: remove_keys
DELETE FROM keys WHERE segment = ?

-- name: stamps
SELECT source, stamp FROM checkpoints WHERE reader = ?

-- name: state
SELECT state FROM checkpoints WHERE reader = ? AND source = ?

-- name: save
INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?)

-- name: count
INSERT INTO counts VALUES (?, ?, ?)
ON CONFLICT (reader) DO UPDATE SET events = events + excluded.events, unknown = unknown + excluded.unknown

-- name: forget
INSERT OR IGNORE INTO forgotten VALUES (?)

-- name: any_forgotten
SELECT 1 FROM forgotten LIMIT 1

-- name: forgotten
SELECT id FROM forgotten WHERE id IN (SELECT value FROM json_each(?))

-- name: counts
SELECT reader, events, unknown FROM counts
