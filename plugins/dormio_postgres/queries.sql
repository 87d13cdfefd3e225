-- `dormio.` stands for the store's schema and `pgvector.` for the extension's. OFFSET 0 keeps a lateral lookup a lookup,
-- whatever the planner thinks of the scope's size.

-- name: heads
SELECT path, revision, removals, erasures FROM dormio.scopes WHERE tenant = $1 AND scope = ANY ($2);

-- name: all_scopes
SELECT path FROM dormio.scopes WHERE records + edges > 0 ORDER BY path;

-- name: scopes_under
SELECT path FROM dormio.scopes
WHERE tenant = $1 AND starts_with(path || '/', $2 || '/') AND records + edges > 0 ORDER BY path;

-- name: find
SELECT nth, position, version, body
FROM unnest($2::uuid[]) WITH ORDINALITY AS wanted (s, nth), LATERAL (
    SELECT position, version, body FROM dormio.records
    WHERE tenant = $1 AND scope = s AND {conditions} ORDER BY {order} LIMIT $3 OFFSET $4
) AS found;

-- name: analysed
SELECT id, place, version, convert_to(body, 'UTF8'), analysis, embedded, coalesce(vectors, ''), so_far
FROM (SELECT $2::uuid AS s) AS wanted, LATERAL (
    SELECT *, position AS place, sum(passages) OVER (ORDER BY {order} ROWS UNBOUNDED PRECEDING) AS so_far FROM (
        SELECT id, position, version, at, body, analysis, passages FROM dormio.records
        WHERE tenant = $1 AND scope = s AND {conditions} ORDER BY {order} LIMIT $3 OFFSET $4
    ) AS page
) AS found, LATERAL (
    SELECT count(*) AS embedded, string_agg(pgvector.vector_send(embedding), '' ORDER BY passage) AS vectors
    FROM dormio.vectors WHERE tenant = $1 AND scope = $2 AND position = place AND model = $5
) AS attached
WHERE so_far - passages < $6 ORDER BY {order};

-- name: scopes_with_records
SELECT path FROM dormio.scopes WHERE records > 0 ORDER BY random();

-- name: unanalysed
SELECT position, version, body, passages, length, terms FROM dormio.records
WHERE tenant = $1 AND scope = $2 AND position > $3 AND analysis IS NULL ORDER BY position LIMIT $4;

-- name: reanalyse
SELECT dormio.reanalyse($1, $2, $3::text::jsonb);

-- name: positions
SELECT ARRAY(SELECT position FROM dormio.records WHERE tenant = $1 AND scope = $2 AND position > $3);

-- name: matching
WITH totals AS MATERIALIZED (
    SELECT sum(passages)::float8 AS passages, sum(length)::float8 / nullif(sum(passages), 0) AS mean_length
    FROM dormio.scopes WHERE tenant = ANY ($1) AND scope = ANY ($2)
), scored AS (
    -- BM25, with k1 = 1.2 and b = 0.75. Rounding lets equal scores tie, in whatever order their shares were added.
    SELECT t, s, place, passage, round(1e9 * sum(
        weight * ln(1 + (passages - holders + 0.5) / (holders + 0.5))
            * frequency * 2.2 / (frequency + 1.2 * (0.25 + 0.75::float8 * length / mean_length))
    )) / 1e9 AS score
    FROM totals, unnest($3::text[], $4::float8[]) AS wanted (word, weight), LATERAL (
        SELECT tenant AS t, scope AS s, position AS place, passage, frequency::float8, length,
            (count(*) OVER ())::float8 AS holders
        FROM dormio.postings WHERE tenant = ANY ($1) AND scope = ANY ($2) AND term = word
    ) AS found
    GROUP BY t, s, place, passage
)
SELECT nth, id, passage, score
FROM (SELECT *, array_position($2::uuid[], s) AS nth FROM scored ORDER BY score DESC, nth DESC, place DESC, passage OFFSET 0) AS ranked,
    LATERAL (
        SELECT id FROM dormio.records WHERE tenant = t AND scope = s AND position = place AND {conditions} OFFSET 0
    ) AS passed
ORDER BY score DESC, nth DESC, place DESC, passage LIMIT $5;

-- name: nearest
SELECT array_position($2::uuid[], s), size, graph IS NOT NULL, ids, passages, scores
FROM (SELECT scope AS s, size, graph FROM dormio.vector_sets WHERE tenant = $1 AND scope = ANY ($2) AND model = $3) AS sets,
    LATERAL (
        SELECT array_agg(id) AS ids, array_agg(part) AS passages, array_agg(score) AS scores FROM (
            SELECT id, part, score
            FROM (
                SELECT * FROM dormio.candidates($1, s, $3, graph, $4, $5) ORDER BY score DESC, place DESC, part OFFSET 0
            ) AS ranked, LATERAL (
                SELECT id FROM dormio.records WHERE tenant = $1 AND scope = s AND position = place AND {conditions} OFFSET 0
            ) AS passed
            ORDER BY score DESC, place DESC, part LIMIT $6
        ) AS best
    ) AS gathered;

-- name: vectors
SELECT id, vectors
FROM (SELECT id, position AS place FROM dormio.records WHERE tenant = $1 AND scope = $2 AND id = ANY ($3)) AS wanted,
    LATERAL (
        SELECT array_agg(pgvector.vector_send(embedding) ORDER BY passage) AS vectors
        FROM dormio.vectors WHERE tenant = $1 AND scope = $2 AND position = place AND model = $4
    ) AS found
WHERE vectors IS NOT NULL;

-- name: unembedded
-- When the counts show a vector for every passage, no record is looked at.
SELECT position, version, body FROM dormio.records
WHERE tenant = $1 AND scope = $2 AND version > $4 AND passages > 0 AND NOT EXISTS (
    SELECT FROM dormio.vectors WHERE tenant = $1 AND scope = $2 AND position = records.position AND model = $3 OFFSET 0
) AND (SELECT passages FROM dormio.scopes WHERE tenant = $1 AND scope = $2)
    IS DISTINCT FROM (SELECT size FROM dormio.vector_sets WHERE tenant = $1 AND scope = $2 AND model = $3)
ORDER BY version LIMIT $5;

-- name: edges
SELECT id, nth, body
FROM unnest($2::uuid[]) WITH ORDINALITY AS wanted (s, nth), LATERAL (
    SELECT id, body FROM dormio.edges WHERE tenant = $1 AND scope = s AND id > $3 AND {conditions} ORDER BY id LIMIT $4
) AS found;

-- name: unindexed
SELECT position, version, body FROM dormio.records
WHERE tenant = $1 AND scope = $2 AND (passages = 0 OR kind = 'skill' OR strpos(body, '"tool_calls":') > 0)
    AND lower(body COLLATE "C") LIKE ANY ($3);

-- name: edges_from
SELECT body FROM dormio.edges
WHERE tenant = $1 AND scope = $2 AND EXISTS (
    SELECT FROM json_array_elements_text(substring(body FROM '"derived_from":(\[.*?\]),"at"')::json) AS id
    WHERE id.value = ANY ($3)
);

-- name: edges_touching
SELECT id, array_position($2::uuid[], scope), body FROM (
    SELECT scope, id, pending, body FROM dormio.edges WHERE tenant = $1 AND scope = ANY ($2) AND source = ANY ($5)
    UNION
    SELECT scope, id, pending, body FROM dormio.edges WHERE tenant = $1 AND scope = ANY ($2) AND target = ANY ($5)
    OFFSET 0
) AS found
WHERE id > $3 AND {conditions} ORDER BY 1, 2 LIMIT $4;

-- name: lock_scope
SELECT dormio.lock_scope($1, $2, $3, $4::text::jsonb);

-- name: apply
SELECT dormio.apply($1, $2, $3, $4::text::jsonb, $5::text::jsonb);

-- name: attach
SELECT dormio.attach($1, $2, $3, $4, $5, $6, $7, $8);

-- name: build_graph
SELECT dormio.build_graph($1, $2, $3, $4);

-- name: erase
SELECT * FROM dormio.erase($1, $2, $3);

-- name: get_state
SELECT value, version FROM dormio.state
WHERE tenant = $1 AND scope = $2 AND namespace = $3 AND key = $4 AND coalesce(expires_at > clock_timestamp(), true);

-- name: put_state
SELECT dormio.put_state($1, $2, $3, $4::text::jsonb, $5, $6, $7, $8, $9, $10, $11);

-- name: delete_state
DELETE FROM dormio.state
WHERE tenant = $1 AND scope = $2 AND namespace = $3 AND key = $4 AND coalesce(expires_at > clock_timestamp(), true)
    AND coalesce(version = $5, true)
RETURNING true;

-- name: scan_state
SELECT path, key, value, version FROM dormio.state
WHERE {conditions} AND coalesce(expires_at > clock_timestamp(), true) ORDER BY {order} LIMIT $1;

-- name: tenants_to_sweep
SELECT DISTINCT tenant FROM dormio.state WHERE expires_at <= now();

-- name: sweep_state
DELETE FROM dormio.state WHERE tenant = $1 AND (namespace, scope, key) IN (
    SELECT namespace, scope, key FROM dormio.state WHERE tenant = $1 AND expires_at <= now() FOR UPDATE SKIP LOCKED
);

-- name: keep_plans
-- A pooler makes up the process id that it gives its clients, so this does nothing behind one. A plan that is kept
-- must suit a table of any size.
SELECT set_config('plan_cache_mode', 'force_generic_plan', false), set_config('enable_seqscan', 'off', false),
    set_config('enable_bitmapscan', 'off', false), set_config('jit', 'off', false)
WHERE pg_backend_pid() = {};

-- name: survey
SELECT
    (SELECT nspname FROM pg_extension JOIN pg_namespace ON pg_namespace.oid = extnamespace WHERE extname = 'vector') AS home,
    (SELECT extversion FROM pg_extension WHERE extname = 'vector') AS installed,
    EXISTS (SELECT FROM pg_namespace WHERE nspname = $1) AS has_schema,
    EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'dormio_version') AS has_store,
    current_setting('server_encoding') AS encoding;

-- name: pgvector_is_available
SELECT FROM pg_available_extensions WHERE name = 'vector';

-- name: version
SELECT version FROM dormio.dormio_version;

-- name: set_version
UPDATE dormio.dormio_version SET version = greatest(version, $1);
