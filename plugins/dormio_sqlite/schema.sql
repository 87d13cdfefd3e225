-- Times are microseconds since 1970. Long columns come last, so that reading the others does not read them.

CREATE TABLE upkeep (
    wipes INTEGER NOT NULL,     -- how many erasures and purges there have been
    scrubbed INTEGER NOT NULL   -- how many of them have left no trace in the file
);
INSERT INTO upkeep VALUES (0, 0);

-- A row outlives its scope's erasure, because the counters may only grow.
CREATE TABLE scopes (
    number INTEGER PRIMARY KEY,
    path TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL DEFAULT 0,
    removals INTEGER NOT NULL DEFAULT 0,
    erasures INTEGER NOT NULL DEFAULT 0,
    passages INTEGER NOT NULL DEFAULT 0,
    length INTEGER NOT NULL DEFAULT 0,
    dropped_vectors INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE records (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    scope INTEGER NOT NULL,
    id TEXT NOT NULL,
    position INTEGER NOT NULL,
    version INTEGER NOT NULL,
    at INTEGER NOT NULL,
    until INTEGER,
    expires_at INTEGER,
    archived INTEGER NOT NULL,
    layer TEXT NOT NULL,
    kind TEXT NOT NULL,
    source TEXT NOT NULL,
    importance REAL NOT NULL,
    key TEXT,
    label TEXT,
    conversation TEXT,
    body TEXT NOT NULL
);
CREATE UNIQUE INDEX by_id ON records (scope, id);
CREATE INDEX by_position ON records (scope, position);
CREATE INDEX by_version ON records (scope, version);
CREATE INDEX by_time ON records (scope, at, position);
CREATE INDEX by_layer ON records (scope, layer, position);
CREATE INDEX by_kind ON records (scope, kind, position);
CREATE INDEX by_key ON records (scope, key) WHERE key IS NOT NULL;
CREATE INDEX by_label ON records (scope, label) WHERE label IS NOT NULL;
CREATE INDEX by_conversation ON records (scope, conversation, position) WHERE conversation IS NOT NULL;

CREATE TABLE origins (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    origin TEXT NOT NULL,
    scope INTEGER NOT NULL,
    PRIMARY KEY (record, origin)
) WITHOUT ROWID;
CREATE INDEX by_origin ON origins (scope, origin);

-- What each searchable record put in the index, so that it can be taken out again.
CREATE TABLE indexed (
    record INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE,
    version INTEGER NOT NULL,
    passages INTEGER NOT NULL,
    length INTEGER NOT NULL,
    terms TEXT NOT NULL
);

CREATE TABLE postings (
    scope INTEGER NOT NULL,
    term TEXT NOT NULL,
    slot INTEGER NOT NULL,      -- the record's number, then 20 bits for the passage
    counts INTEGER NOT NULL,    -- the term's frequency in the passage, then 20 bits for the passage's length
    PRIMARY KEY (scope, term, slot)
) WITHOUT ROWID;

-- A row is never updated and its sequence never reused, so a cache catches up by reading past the last one it saw.
CREATE TABLE vectors (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    record INTEGER NOT NULL UNIQUE REFERENCES indexed ON DELETE CASCADE,
    scope INTEGER NOT NULL,
    model TEXT NOT NULL,
    passages INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX by_model ON vectors (scope, model);
CREATE TRIGGER count_dropped_vectors AFTER DELETE ON vectors BEGIN
    UPDATE scopes SET dropped_vectors = dropped_vectors + 1 WHERE number = old.scope;
END;

CREATE TABLE edges (
    scope INTEGER NOT NULL,
    id TEXT NOT NULL,
    source TEXT NOT NULL,
    target TEXT NOT NULL,
    pending INTEGER NOT NULL,
    body TEXT NOT NULL
);
CREATE UNIQUE INDEX edges_by_id ON edges (scope, id);
CREATE INDEX edges_by_source ON edges (scope, source);
CREATE INDEX edges_by_target ON edges (scope, target);
CREATE INDEX pending_edges ON edges (scope, id) WHERE pending = 1;

CREATE TABLE state (
    version INTEGER PRIMARY KEY AUTOINCREMENT,
    scope TEXT NOT NULL,
    namespace TEXT NOT NULL,
    key TEXT NOT NULL,
    expires_at INTEGER,
    content INTEGER NOT NULL,
    about TEXT,
    value TEXT NOT NULL
);
CREATE UNIQUE INDEX state_by_scope ON state (scope, namespace, key);
CREATE INDEX state_by_key ON state (namespace, key, scope);
CREATE INDEX state_by_expiry ON state (expires_at) WHERE expires_at IS NOT NULL;
