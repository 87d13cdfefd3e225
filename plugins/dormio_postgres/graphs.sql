-- Vector search, and the HNSW graphs of large scopes. In these functions, `t` is the tenant and `s` the scope.

-- The `wanted` nearest passages, from the scope's graph if it has one; with no `wanted`, all of them, exactly.
CREATE FUNCTION candidates(t bigint, s uuid, model_name text, graph_name text, numbers real[], wanted integer)
RETURNS TABLE (place bigint, part integer, score float8) LANGUAGE plpgsql STABLE AS $$
DECLARE
    probe constant vector := numbers::vector;
BEGIN
    IF graph_name IS NOT NULL AND wanted <= 1000 THEN
        PERFORM set_config('hnsw.ef_search', greatest(wanted, 200)::text, true);
        RETURN QUERY EXECUTE format(
            'SELECT position, passage, -(embedding <#> $1) FROM %I ORDER BY embedding <#> $1 LIMIT $2', graph_name
        ) USING probe::halfvec, wanted;
    ELSE
        RETURN QUERY
        SELECT position, passage, inner_product(embedding, probe) FROM vectors
        WHERE tenant = t AND scope = s AND model = model_name
        ORDER BY 3 DESC, position DESC, passage LIMIT wanted;
    END IF;
END $$;

-- One transaction, so a build that is cut short leaves nothing. The scope's writers wait only for the last few rows.
CREATE FUNCTION build_graph(t bigint, s uuid, model_name text, dimensions integer) RETURNS void LANGUAGE plpgsql
SET maintenance_work_mem = '256MB' SET max_parallel_maintenance_workers = 0 AS $$
DECLARE
    graph_name constant text := 'graph_' || left(encode(sha256(convert_to(s || model_name, 'UTF8')), 'hex'), 32);
    wanted constant text := 'SELECT tenant, position, passage, embedding::halfvec FROM vectors
        WHERE tenant = $1 AND scope = $2 AND model = $3';
    behind bigint;
BEGIN
    IF NOT pg_try_advisory_xact_lock(hashtextextended(graph_name, 0)) THEN
        RETURN;
    END IF;
    PERFORM FROM vector_sets WHERE tenant = t AND scope = s AND model = model_name AND graph IS NULL;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    EXECUTE format(
        'CREATE TABLE %1$I (tenant bigint, position bigint, passage integer, embedding halfvec(%2$s) NOT NULL,
            PRIMARY KEY (tenant, position, passage));
        ALTER TABLE %1$I ALTER embedding SET STORAGE MAIN, ALTER embedding SET STATISTICS 0', graph_name, dimensions
    );
    EXECUTE format('INSERT INTO %I %s', graph_name, wanted) USING t, s, model_name;
    EXECUTE format('CREATE INDEX ON %I USING hnsw (embedding halfvec_ip_ops)', graph_name);
    LOOP
        EXECUTE format('INSERT INTO %I %s ON CONFLICT DO NOTHING', graph_name, wanted) USING t, s, model_name;
        GET DIAGNOSTICS behind = ROW_COUNT;
        EXIT WHEN behind < 200;
    END LOOP;

    PERFORM pass_fence(t, NULL);
    PERFORM FROM scopes WHERE tenant = t AND scope = s FOR UPDATE;
    UPDATE vector_sets SET graph = graph_name WHERE tenant = t AND scope = s AND model = model_name;
    IF NOT FOUND THEN
        EXECUTE format('DROP TABLE %I', graph_name);
        RETURN;
    END IF;
    EXECUTE format(
        'DELETE FROM %I AS copied WHERE embedding IS DISTINCT FROM (
            SELECT embedding::halfvec FROM vectors
            WHERE tenant = $1 AND scope = $2 AND model = $3 AND position = copied.position AND passage = copied.passage
        )', graph_name
    ) USING t, s, model_name;
    EXECUTE format('INSERT INTO %I %s ON CONFLICT DO NOTHING', graph_name, wanted) USING t, s, model_name;
END $$;

CREATE FUNCTION drop_graphs(t bigint, s uuid, only_empty boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    graph_name text;
BEGIN
    FOR graph_name IN
        DELETE FROM vector_sets WHERE tenant = t AND scope = s AND (size = 0 OR NOT only_empty) RETURNING graph
    LOOP
        IF graph_name IS NOT NULL THEN
            EXECUTE format('DROP TABLE %I', graph_name);
        END IF;
    END LOOP;
END $$;

-- The functions that the store calls keep their plans, so those must suit a table of any size. They also carry their
-- own search path, because a session's settings do not survive a transaction pooler.
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{apply, attach, build_graph, candidates, erase, lock_scope, put_state}'::text[] LOOP
        EXECUTE format(
            'ALTER FUNCTION %I SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan
            SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off', name
        );
    END LOOP;
END $$;
