-- Every table and index of tenant data leads with `tenant`, a hash of the root of the scope. `scope` is a hash of the
-- whole path, which may itself be too long for an index. Times of records are microseconds since 1970, and bodies and
-- values are JSON kept as text, because jsonb cannot hold a NUL.
--
-- The planner takes a scope that it has not sampled to hold one row, and will then read a large scope through any
-- index that starts with (tenant, scope). So where a table has several, each is partial, and serves only the
-- statements that compare its own column.

CREATE TABLE dormio_version (version integer NOT NULL);
INSERT INTO dormio_version VALUES (0);

-- A row outlives its scope's erasure, because the counters may only grow. Writers to a scope queue on its row.
CREATE TABLE scopes (
    tenant bigint NOT NULL,
    scope uuid NOT NULL,
    path text COLLATE "C" NOT NULL,
    revision bigint NOT NULL DEFAULT 0,
    removals bigint NOT NULL DEFAULT 0,
    erasures bigint NOT NULL DEFAULT 0,
    records bigint NOT NULL DEFAULT 0,
    edges bigint NOT NULL DEFAULT 0,
    passages bigint NOT NULL DEFAULT 0,
    length bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, scope)
) WITH (fillfactor = 70);

CREATE TABLE records (
    tenant bigint NOT NULL,
    scope uuid NOT NULL,
    position bigint,
    version bigint,
    at bigint,
    until bigint,
    expires_at bigint,
    importance float8 NOT NULL,
    archived boolean NOT NULL,
    id text COLLATE "C",
    layer text COLLATE "C",
    kind text COLLATE "C",
    source text COLLATE "C" NOT NULL,
    key text COLLATE "C",
    label text COLLATE "C",
    conversation text COLLATE "C",
    derived_from text[] NOT NULL,
    tags bigint[] NOT NULL,     -- a hash of each item of the metadata
    -- What the record put in the index and at which version, so that it can be taken out again.
    indexed_at bigint,
    passages integer NOT NULL,
    length integer NOT NULL,
    terms text[] NOT NULL,
    body text NOT NULL
);
ALTER TABLE records REPLICA IDENTITY FULL;
CREATE UNIQUE INDEX records_by_id ON records (tenant, scope, id) WHERE id IS NOT NULL;
CREATE UNIQUE INDEX records_by_position ON records (tenant, scope, position) WHERE position IS NOT NULL;
CREATE INDEX records_by_version ON records (tenant, scope, version) WHERE version IS NOT NULL;
CREATE INDEX records_by_time ON records (tenant, scope, at, position) WHERE at IS NOT NULL;
CREATE INDEX records_by_layer ON records (tenant, scope, layer, position) WHERE layer IS NOT NULL;
CREATE INDEX records_by_kind ON records (tenant, scope, kind, position) WHERE kind IS NOT NULL;
CREATE INDEX records_by_key ON records (tenant, scope, key) WHERE key IS NOT NULL;
CREATE INDEX records_by_label ON records (tenant, scope, label) WHERE label IS NOT NULL;
CREATE INDEX records_by_conversation ON records (tenant, scope, conversation, position) WHERE conversation IS NOT NULL;

CREATE TABLE origins (
    tenant bigint,
    scope uuid,
    origin text COLLATE "C",
    position bigint,
    PRIMARY KEY (tenant, scope, origin, position)
);

CREATE TABLE postings (
    tenant bigint,
    scope uuid,
    position bigint,
    passage integer,
    frequency integer NOT NULL,
    length integer NOT NULL,
    term text COLLATE "C",
    PRIMARY KEY (tenant, scope, term, position, passage) INCLUDE (frequency, length)
);

CREATE TABLE vectors (
    tenant bigint,
    scope uuid,
    position bigint,
    passage integer,
    model text COLLATE "C" NOT NULL,
    embedding vector NOT NULL,
    PRIMARY KEY (tenant, scope, position, passage)
);
ALTER TABLE vectors ALTER embedding SET STORAGE MAIN;

-- A large scope's vectors are copied to a table of their own, named in `graph`, under an HNSW index. No other tenant's
-- vectors can then crowd out its results, and no other tenant's writes pay for its index.
CREATE TABLE vector_sets (
    tenant bigint,
    scope uuid,
    model text COLLATE "C",
    size bigint NOT NULL,
    graph text,
    PRIMARY KEY (tenant, scope, model)
) WITH (fillfactor = 70);

CREATE TABLE edges (
    tenant bigint NOT NULL,
    scope uuid NOT NULL,
    id text COLLATE "C",
    source text COLLATE "C",
    target text COLLATE "C",
    pending boolean NOT NULL,
    body text NOT NULL
);
ALTER TABLE edges REPLICA IDENTITY FULL;
CREATE UNIQUE INDEX edges_by_id ON edges (tenant, scope, id) WHERE id IS NOT NULL;
CREATE INDEX edges_by_source ON edges (tenant, scope, source) WHERE source IS NOT NULL;
CREATE INDEX edges_by_target ON edges (tenant, scope, target) WHERE target IS NOT NULL;
CREATE INDEX edges_pending ON edges (tenant, scope, id) WHERE pending;

CREATE SEQUENCE state_versions;
CREATE TABLE state (
    tenant bigint,
    namespace text COLLATE "C",
    scope uuid,
    key text COLLATE "C",
    version bigint NOT NULL,
    expires_at timestamptz,
    content boolean NOT NULL,
    about text[],
    path text COLLATE "C" NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (tenant, namespace, scope, key)
);
CREATE INDEX state_by_expiry ON state (tenant, expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX state_about_records ON state (tenant, scope) WHERE about IS NOT NULL;

-- ANALYZE keeps samples of a column, and those would outlive an erasure.
ALTER TABLE records ALTER body SET STATISTICS 0, ALTER terms SET STATISTICS 0, ALTER id SET STATISTICS 0,
    ALTER key SET STATISTICS 0, ALTER label SET STATISTICS 0, ALTER conversation SET STATISTICS 0,
    ALTER derived_from SET STATISTICS 0, ALTER tags SET STATISTICS 0;
ALTER TABLE origins ALTER origin SET STATISTICS 0;
ALTER TABLE postings ALTER term SET STATISTICS 0;
ALTER TABLE vectors ALTER embedding SET STATISTICS 0;
ALTER TABLE edges ALTER body SET STATISTICS 0, ALTER source SET STATISTICS 0, ALTER target SET STATISTICS 0;
ALTER TABLE state ALTER value SET STATISTICS 0, ALTER key SET STATISTICS 0, ALTER about SET STATISTICS 0;
