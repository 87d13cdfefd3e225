-- Lists come in as JSON arrays, and long results go out as one value: each row that crosses into Python costs a turn
-- at the interpreter's lock. The paths below a scope sort between `scope/` and `scope0`, and x'f5' sorts after all text.

-- name: heads
SELECT path, revision, removals, erasures FROM scopes WHERE path IN (SELECT value FROM json_each(?));

-- name: known_scopes
SELECT number, path, passages, length, dropped_vectors FROM scopes
WHERE path IN (SELECT value FROM json_each(?)) ORDER BY path;

-- name: add_scope
INSERT INTO scopes (path) VALUES (?) ON CONFLICT DO NOTHING;

-- name: scope
SELECT number, revision FROM scopes WHERE path = ?;

-- name: advance
UPDATE scopes SET revision = :revision, removals = removals + :removals, passages = passages + :passages,
    length = length + :length
WHERE number = :scope;

-- name: erasures
SELECT coalesce(sum(erasures), 0) FROM scopes WHERE path IN (SELECT value FROM json_each(?));

-- name: all_scopes
SELECT path FROM scopes
WHERE EXISTS (SELECT 1 FROM records WHERE scope = scopes.number) OR EXISTS (SELECT 1 FROM edges WHERE scope = scopes.number)
ORDER BY path;

-- name: scopes_under
SELECT path, number FROM scopes
WHERE (path = :path OR (path >= :path || '/' AND path < :path || '0'))
    AND (EXISTS (SELECT 1 FROM records WHERE scope = scopes.number) OR EXISTS (SELECT 1 FROM edges WHERE scope = scopes.number))
ORDER BY path;

-- name: find
SELECT body FROM records {index} WHERE {conditions} ORDER BY {order} LIMIT :limit OFFSET :offset;

-- name: analysed
SELECT id, position, CAST(body AS BLOB), analysis, coalesce(passages, 0), coalesce(data, x'')
FROM records {index} LEFT JOIN {analyses} AS kept ON kept.record = number
    LEFT JOIN (SELECT record AS owner, model, passages, data FROM vectors) ON owner = number AND +model = :model
WHERE {conditions} ORDER BY {order} LIMIT :limit OFFSET :offset;

-- name: unanalysed
SELECT number, body, passages, length, terms FROM records LEFT JOIN indexed ON record = number
WHERE number > ? AND NOT EXISTS (SELECT 1 FROM analyses WHERE record = number) ORDER BY number LIMIT ?;

-- name: add_analysis
INSERT INTO analyses VALUES (?, ?);

-- name: add_late_analysis
INSERT OR IGNORE INTO analyses SELECT number, ? FROM records WHERE number = ? AND version = ?;

-- name: positions
SELECT group_concat(position) FROM records INDEXED BY by_position
WHERE scope = (SELECT number FROM scopes WHERE path = ?) AND position > ?;

-- name: all_matching
SELECT group_concat(number) FROM records {index} WHERE {conditions};

-- name: matching_among
SELECT json_group_array(number), json_group_array(records.id)
FROM (SELECT value AS wanted FROM json_each(:numbers)) CROSS JOIN records NOT INDEXED ON number = wanted
WHERE {conditions};

-- name: stored
SELECT number, position, version FROM records WHERE scope = ? AND id = ?;

-- name: any_missing
SELECT 1 FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM records WHERE scope = ? AND records.id = value);

-- name: add_record
-- Not an upsert: that could fire a trigger, so SQLite would first copy each page that it changes to a temporary file.
INSERT INTO records VALUES (
    NULL, :scope, :id, :position, :version, :at, :until, :expires_at, :archived, :layer, :kind, :source,
    :importance, :key, :label, :conversation, :body
);

-- name: update_record
UPDATE records SET
    version = :version, at = :at, until = :until, expires_at = :expires_at, archived = :archived, layer = :layer,
    kind = :kind, source = :source, importance = :importance, key = :key, label = :label,
    conversation = :conversation, body = :body
WHERE number = :number;

-- name: delete_record
DELETE FROM records WHERE number = ?;

-- name: add_origins
INSERT OR IGNORE INTO origins SELECT :record, value, :scope FROM json_each(:origins);

-- name: delete_origins
DELETE FROM origins WHERE record = ?;

-- name: add_indexed
INSERT INTO indexed VALUES (?, ?, ?, ?, ?);

-- name: indexed
SELECT length, terms FROM indexed WHERE record = ?;

-- name: set_indexed
UPDATE indexed SET length = ?, terms = ? WHERE record = ?;

-- name: delete_indexed
DELETE FROM indexed WHERE record = ? RETURNING passages, length, terms;

-- name: add_postings
-- In order, so that a large batch writes each page of the index once.
INSERT INTO postings SELECT ?, term.key, CAST(slot.key AS INTEGER), term.value
FROM json_each(?) AS slot, json_each(slot.value) AS term ORDER BY 2, 3;

-- name: delete_postings
DELETE FROM postings
WHERE scope = :scope AND term IN (SELECT value FROM json_each(:terms)) AND slot >= :first AND slot < :end;

-- name: postings
SELECT term, group_concat(slot), group_concat(counts) FROM postings
WHERE scope = ? AND term IN (SELECT value FROM json_each(?)) GROUP BY term;

-- name: unembedded
SELECT body FROM records INDEXED BY by_version
WHERE scope = (SELECT number FROM scopes WHERE path = :path) AND version > :since
    -- Where the scope has no other model's vectors, the index answers this, and no vector is read.
    AND NOT EXISTS (
        SELECT 1 FROM vectors WHERE record = records.number AND (NOT EXISTS (
            SELECT 1 FROM vectors WHERE scope = (SELECT number FROM scopes WHERE path = :path) AND model < :model
            UNION ALL
            SELECT 1 FROM vectors WHERE scope = (SELECT number FROM scopes WHERE path = :path) AND model > :model
        ) OR +model = :model)
    )
    AND EXISTS (SELECT 1 FROM indexed WHERE record = records.number)
ORDER BY version LIMIT :limit;

-- name: embeddable
SELECT number, scope, passages FROM records JOIN indexed ON record = number
WHERE scope = (SELECT number FROM scopes WHERE path = ?) AND id = ? AND indexed.version <= ?;

-- name: delete_vectors
DELETE FROM vectors WHERE record = ?;

-- name: add_vectors
INSERT INTO vectors (record, scope, model, passages, data) VALUES (?, ?, ?, ?, ?);

-- name: vectors_of
SELECT id, passages, data FROM records INDEXED BY by_id CROSS JOIN vectors ON record = number
WHERE records.scope = (SELECT number FROM scopes WHERE path = ?) AND id IN (SELECT value FROM json_each(?))
    AND +model = ?;

-- name: vectors_after
SELECT sequence, record, passages, data FROM vectors INDEXED BY by_model
WHERE scope = ? AND model = ? AND sequence > ? ORDER BY sequence;

-- name: dropped_vectors
SELECT number, dropped_vectors FROM scopes WHERE number IN (SELECT value FROM json_each(?));

-- name: live_vectors
SELECT group_concat(sequence) FROM vectors INDEXED BY by_model WHERE scope = ? AND model = ?;

-- name: edges
SELECT id, body FROM edges
WHERE scope = (SELECT number FROM scopes WHERE path = :path) AND id > :after {conditions} ORDER BY id LIMIT :limit;

-- name: edges_touching
SELECT id, body FROM edges NOT INDEXED
WHERE rowid IN (
    SELECT rowid FROM edges
    WHERE scope = (SELECT number FROM scopes WHERE path = :path) AND source IN (SELECT value FROM json_each(:ids))
    UNION ALL
    SELECT rowid FROM edges
    WHERE scope = (SELECT number FROM scopes WHERE path = :path) AND target IN (SELECT value FROM json_each(:ids))
) AND id > :after {conditions} ORDER BY id LIMIT :limit;

-- name: edges_from
SELECT body FROM edges INDEXED BY derived_edges
WHERE scope = (SELECT number FROM scopes WHERE path = ?) AND instr(body, '"derived_from":["')
    AND EXISTS (SELECT 1 FROM json_each(body, '$.derived_from') WHERE value IN (SELECT value FROM json_each(?)));

-- name: unindexed
SELECT body FROM records INDEXED BY unindexed
WHERE scope = (SELECT number FROM scopes WHERE path = ?)
    AND (kind = 'skill' OR instr(body, '"searchable":false') OR instr(body, '"tool_calls":'))
    AND ({conditions});

-- name: link
INSERT OR REPLACE INTO edges VALUES (?, ?, ?, ?, ?, ?);

-- name: unlink
DELETE FROM edges WHERE scope = ? AND id = ?;

-- name: unlink_record
DELETE FROM edges WHERE rowid IN (
    SELECT rowid FROM edges WHERE scope = :scope AND source = :id
    UNION ALL
    SELECT rowid FROM edges WHERE scope = :scope AND target = :id
);

-- name: erase_records
DELETE FROM records WHERE scope = ?;

-- name: erase_postings
DELETE FROM postings WHERE scope = ?;

-- name: erase_edges
DELETE FROM edges WHERE scope = ?;

-- name: erase_statistics
UPDATE scopes SET revision = revision + 1, removals = removals + 1, passages = 0, length = 0 WHERE number = ?;

-- name: erase_state
DELETE FROM state WHERE content AND (scope = :path OR (scope >= :path || '/' AND scope < :path || '0'));

-- name: count_erasure
UPDATE scopes SET erasures = erasures + 1 WHERE path = ?;

-- name: purge_state
DELETE FROM state WHERE scope = :path AND about IS NOT NULL AND EXISTS (
    SELECT 1 FROM json_each(about) WHERE value IN (SELECT value FROM json_each(:ids))
);

-- name: count_wipe
UPDATE upkeep SET wipes = wipes + 1;

-- name: upkeep
SELECT wipes, scrubbed FROM upkeep;

-- name: mark_scrubbed
UPDATE upkeep SET scrubbed = max(scrubbed, ?);

-- name: has_additions
SELECT 1 FROM sqlite_master WHERE name = 'swept';

-- name: swept_log
SELECT salt FROM swept;

-- name: swept_totals
SELECT totals FROM swept;

-- name: count_sweep
UPDATE swept SET sweeps = sweeps + 1;

-- name: mark_swept
UPDATE swept SET salt = ?, totals = ?;

-- name: totals
SELECT (SELECT total(revision + erasures) FROM scopes), (SELECT total(seq) FROM sqlite_sequence),
    (SELECT count(*) FROM state), (SELECT schema_version FROM pragma_schema_version);

-- name: get_state
SELECT version, value FROM state
WHERE scope = :scope AND namespace = :namespace AND key = :key AND (expires_at IS NULL OR expires_at > :now);

-- name: put_state
INSERT OR REPLACE INTO state (scope, namespace, key, expires_at, content, about, value) VALUES (?, ?, ?, ?, ?, ?, ?);

-- name: delete_state
DELETE FROM state
WHERE scope = :scope AND namespace = :namespace AND key = :key AND (expires_at IS NULL OR expires_at > :now)
    AND (:expect IS NULL OR version = :expect);

-- name: scan_state
SELECT scope, key, value, version FROM state
WHERE namespace = :namespace AND {conditions} AND (expires_at IS NULL OR expires_at > :now)
ORDER BY key {direction}, scope LIMIT :limit;

-- name: sweep_state
DELETE FROM state WHERE version IN (SELECT version FROM state WHERE expires_at <= ? LIMIT ?);
