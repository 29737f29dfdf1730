-- For SQLite. `$chosen` is the conditions of a filter.

-- name: create
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE state (rules TEXT NOT NULL, log TEXT NOT NULL);
INSERT INTO state VALUES ('', '');
CREATE TABLE sessions (
    session TEXT PRIMARY KEY, agent TEXT, user TEXT, host TEXT, time TEXT NOT NULL, calls INTEGER NOT NULL,
    without_content INTEGER NOT NULL, unread INTEGER NOT NULL, stamp TEXT NOT NULL
);
CREATE TABLE findings (
    id TEXT PRIMARY KEY, rank INTEGER NOT NULL, time TEXT NOT NULL, agent TEXT, user TEXT, host TEXT, tool TEXT,
    domain TEXT, command TEXT, session TEXT NOT NULL, rule TEXT NOT NULL, category TEXT NOT NULL
);
CREATE INDEX by_session ON findings (session);
CREATE INDEX by_urgency ON findings (rank DESC, time DESC, id);
-- Apart, so that counting reads little.
CREATE TABLE details (id TEXT PRIMARY KEY REFERENCES findings ON DELETE CASCADE, json BLOB NOT NULL);
PRAGMA user_version = $version;
COMMIT

-- name: settings
PRAGMA foreign_keys = ON;
PRAGMA secure_delete = ON;
PRAGMA synchronous = NORMAL

-- name: state
SELECT rules, log FROM state

-- name: set_state
UPDATE state SET rules = ?, log = ?

-- name: stamps
SELECT session, stamp FROM sessions

-- name: drop_findings
DELETE FROM findings WHERE session = ?

-- name: drop_session
DELETE FROM sessions WHERE session = ?

-- name: add_session
INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)

-- name: add_finding
INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)

-- name: add_details
INSERT OR REPLACE INTO details VALUES (?, ?)

-- name: queue
SELECT json FROM (SELECT id, rank, time FROM findings WHERE $chosen ORDER BY rank DESC, time DESC, id LIMIT ? OFFSET ?)
JOIN details USING (id) ORDER BY rank DESC, time DESC, id

-- name: one
SELECT json FROM details WHERE id = ?

-- name: counts
SELECT rank, count(*) FROM findings WHERE $chosen GROUP BY +rank

-- name: days
SELECT substr(time, 1, 10), rank, count(*) FROM findings WHERE $chosen GROUP BY 1, 2 ORDER BY 1

-- name: top
SELECT $entity, count(DISTINCT session), sum(rank = 0) AS low, sum(rank = 1) AS medium, sum(rank = 2) AS high,
    sum(rank = 3) AS critical
FROM findings WHERE $chosen AND $entity IS NOT NULL
GROUP BY 1 ORDER BY critical DESC, high DESC, medium DESC, low DESC, 1 LIMIT ?

-- name: coverage
SELECT count(*), total(calls), total(without_content), total(unread) FROM sessions WHERE $chosen

-- name: names
SELECT DISTINCT $entity FROM $table WHERE $entity IS NOT NULL ORDER BY 1
