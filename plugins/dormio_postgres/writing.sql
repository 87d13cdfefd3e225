-- Each write is one call, and so one transaction and one exchange with the server. In these functions, `t` is the
-- tenant and `s` the scope. DM001 is a failed expectation, DM002 a crossed fence, DM003 the wrong number of vectors.

-- Writers share the tenant's lock and an erasure takes it alone, so no write can straddle an erasure.
CREATE FUNCTION pass_fence(t bigint, fence jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(t);
    IF fence IS NULL THEN
        RETURN;
    END IF;
    IF (fence->>'erasures')::bigint <> (
        SELECT coalesce(sum(erasures), 0) FROM scopes
        WHERE tenant = (fence->>'tenant')::bigint
            AND scope = ANY (ARRAY(SELECT jsonb_array_elements_text(fence->'lineage')::uuid))
    ) THEN
        RAISE SQLSTATE 'DM002';
    END IF;
END $$;

CREATE FUNCTION lock_scope(t bigint, s uuid, scope_path text, fence jsonb) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    head bigint;
BEGIN
    PERFORM pass_fence(t, fence);
    LOOP
        SELECT revision INTO head FROM scopes WHERE tenant = t AND scope = s FOR UPDATE;
        IF FOUND THEN
            RETURN head;
        END IF;
        INSERT INTO scopes (tenant, scope, path) VALUES (t, s, scope_path) ON CONFLICT DO NOTHING;
    END LOOP;
END $$;

CREATE FUNCTION drop_vectors(t bigint, s uuid, positions bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    dropped record;
    graph_name text;
BEGIN
    FOR dropped IN
        WITH gone AS (DELETE FROM vectors WHERE tenant = t AND scope = s AND position = ANY (positions) RETURNING model)
        SELECT model, count(*) FROM gone GROUP BY model
    LOOP
        UPDATE vector_sets SET size = size - dropped.count WHERE tenant = t AND scope = s AND model = dropped.model
        RETURNING graph INTO graph_name;
        IF graph_name IS NOT NULL THEN
            EXECUTE format('DELETE FROM %I WHERE tenant = $1 AND position = ANY ($2)', graph_name) USING t, positions;
        END IF;
    END LOOP;
END $$;

-- Takes out the record if it is at this version, with its origins, and returns it.
CREATE FUNCTION take_record(t bigint, s uuid, record_id text, expected bigint) RETURNS records LANGUAGE plpgsql AS $$
DECLARE
    taken records;
BEGIN
    DELETE FROM records WHERE tenant = t AND scope = s AND id = record_id RETURNING * INTO taken;
    IF coalesce(taken.version, 0) <> expected THEN
        RAISE SQLSTATE 'DM001';
    END IF;
    IF cardinality(taken.derived_from) > 0 THEN
        DELETE FROM origins
        WHERE tenant = t AND scope = s AND origin = ANY (taken.derived_from) AND position = taken.position;
    END IF;
    RETURN taken;
END $$;

-- Returns the position and the version of each record put, in one flat array.
CREATE FUNCTION apply(t bigint, s uuid, scope_path text, fence jsonb, batch jsonb) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    started constant bigint := lock_scope(t, s, scope_path, fence);
    head bigint := started;
    item jsonb;
    stored records;
    fresh records;
    places bigint[] := '{}';
    unindexed bigint[] := '{}';
    more_records bigint := 0;
    more_edges bigint := 0;
    more_passages bigint := 0;
    more_length bigint := 0;
    touched bigint;
    changed boolean := batch->'purge' <> '[]';
BEGIN
    FOR item IN SELECT jsonb_array_elements(batch->'require') LOOP
        IF NOT EXISTS (SELECT FROM records WHERE tenant = t AND scope = s AND id = item #>> '{}') THEN
            RAISE SQLSTATE 'DM001';
        END IF;
    END LOOP;

    FOR item IN SELECT jsonb_array_elements(batch->'delete') LOOP
        stored := take_record(t, s, item->>'id', (item->>'version')::bigint);
        IF stored.id IS NULL THEN
            RAISE SQLSTATE 'DM001';
        END IF;
        DELETE FROM postings WHERE tenant = t AND scope = s AND term = ANY (stored.terms) AND position = stored.position;
        DELETE FROM edges WHERE tenant = t AND scope = s AND source = stored.id;
        GET DIAGNOSTICS touched = ROW_COUNT;
        more_edges := more_edges - touched;
        DELETE FROM edges WHERE tenant = t AND scope = s AND target = stored.id;
        GET DIAGNOSTICS touched = ROW_COUNT;
        more_edges := more_edges - touched;
        head := head + 1;
        unindexed := unindexed || stored.position;
        more_records := more_records - 1;
        more_passages := more_passages - stored.passages;
        more_length := more_length - stored.length;
    END LOOP;

    FOR item IN SELECT jsonb_array_elements(batch->'put') LOOP
        stored := take_record(t, s, item->>'id', (item->>'version')::bigint);
        head := head + 1;
        -- Where the item says nothing of the index, the stored record's columns carry over.
        fresh := jsonb_populate_record(stored, item);
        fresh.tenant := t;
        fresh.scope := s;
        fresh.position := coalesce(stored.position, head);
        fresh.version := head;
        IF item ? 'postings' THEN
            IF stored.passages > 0 THEN
                DELETE FROM postings
                WHERE tenant = t AND scope = s AND term = ANY (stored.terms) AND position = stored.position;
                unindexed := unindexed || stored.position;
            END IF;
            INSERT INTO postings (tenant, scope, position, term, passage, frequency, length)
            SELECT t, s, fresh.position, posting->>0, (posting->1)::integer, (posting->2)::integer, (posting->3)::integer
            FROM jsonb_array_elements(item->'postings') AS posting;
            fresh.indexed_at := CASE WHEN fresh.passages > 0 THEN head END;
        END IF;
        INSERT INTO records VALUES (fresh.*);
        IF cardinality(fresh.derived_from) > 0 THEN
            INSERT INTO origins SELECT t, s, unnest(fresh.derived_from), fresh.position;
        END IF;
        places := places || fresh.position || head;
        more_records := more_records + (stored.id IS NULL)::integer;
        more_passages := more_passages + fresh.passages - coalesce(stored.passages, 0);
        more_length := more_length + fresh.length - coalesce(stored.length, 0);
    END LOOP;

    IF cardinality(unindexed) > 0 THEN
        PERFORM drop_vectors(t, s, unindexed);
        PERFORM drop_graphs(t, s, only_empty => true);
    END IF;

    -- The ids to unlink include those of the links, which so replace their edges.
    FOR item IN SELECT jsonb_array_elements(batch->'unlink') LOOP
        DELETE FROM edges WHERE tenant = t AND scope = s AND id = item #>> '{}';
        more_edges := more_edges - FOUND::integer;
        changed := changed OR FOUND;
    END LOOP;
    FOR item IN SELECT jsonb_array_elements(batch->'link') LOOP
        INSERT INTO edges
        VALUES (t, s, item->>'id', item->>'source', item->>'target', (item->'pending')::boolean, item->>'body');
        more_edges := more_edges + 1;
        changed := true;
    END LOOP;

    IF batch->'purge' <> '[]' THEN
        DELETE FROM state WHERE tenant = t AND scope = s AND about && ARRAY(SELECT jsonb_array_elements_text(batch->'purge'));
    END IF;

    UPDATE scopes SET
        revision = greatest(head, started + changed::integer),
        removals = removals + (batch->'delete' <> '[]' OR batch->'purge' <> '[]')::integer,
        records = records + more_records, edges = edges + more_edges,
        passages = passages + more_passages, length = length + more_length
    WHERE tenant = t AND scope = s;
    RETURN places;
END $$;

-- `numbers` holds the records' vectors one after another.
CREATE FUNCTION attach(
    t bigint, s uuid, model_name text, ids text[], versions bigint[], counts integer[], dimensions integer, numbers real[]
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    target record;
    first_row integer := 0;
    positions bigint[] := '{}';
    first_rows integer[] := '{}';
    row_counts integer[] := '{}';
    added bigint;
    graph_name text;
BEGIN
    PERFORM pass_fence(t, NULL);
    PERFORM FROM scopes WHERE tenant = t AND scope = s FOR UPDATE;
    FOR n IN 1 .. cardinality(ids) LOOP
        SELECT position, passages INTO target FROM records
        WHERE tenant = t AND scope = s AND id = ids[n] AND indexed_at <= versions[n];
        IF FOUND THEN
            IF target.passages <> counts[n] THEN
                RAISE SQLSTATE 'DM003';
            END IF;
            positions := positions || target.position;
            first_rows := first_rows || first_row;
            row_counts := row_counts || counts[n];
        END IF;
        first_row := first_row + counts[n];
    END LOOP;
    IF cardinality(positions) = 0 THEN
        RETURN;
    END IF;

    PERFORM drop_vectors(t, s, positions);
    INSERT INTO vectors
    SELECT t, s, place, passage, model_name,
        numbers[(first + passage) * dimensions + 1 : (first + passage + 1) * dimensions]::vector
    FROM unnest(positions, first_rows, row_counts) AS wanted (place, first, size), generate_series(0, size - 1) AS passage;
    GET DIAGNOSTICS added = ROW_COUNT;
    INSERT INTO vector_sets VALUES (t, s, model_name, added)
    ON CONFLICT (tenant, scope, model) DO UPDATE SET size = vector_sets.size + added RETURNING graph INTO graph_name;
    PERFORM drop_graphs(t, s, only_empty => true);
    IF graph_name IS NOT NULL THEN
        EXECUTE format(
            'INSERT INTO %I SELECT tenant, position, passage, embedding FROM vectors
            WHERE tenant = $1 AND scope = $2 AND position = ANY ($3)', graph_name
        ) USING t, s, positions;
    END IF;
END $$;

CREATE FUNCTION erase(t bigint, s uuid, scope_path text, OUT scope_count bigint, OUT record_count bigint, OUT edge_count bigint)
LANGUAGE plpgsql AS $$
DECLARE
    held record;
BEGIN
    PERFORM pg_advisory_xact_lock(t);
    SELECT 0, 0, 0 INTO scope_count, record_count, edge_count;
    FOR held IN
        SELECT scope, records, edges FROM scopes
        WHERE tenant = t AND starts_with(path || '/', scope_path || '/') AND records + edges > 0
    LOOP
        scope_count := scope_count + 1;
        record_count := record_count + held.records;
        edge_count := edge_count + held.edges;
        DELETE FROM records WHERE tenant = t AND scope = held.scope AND position > 0;
        DELETE FROM edges WHERE tenant = t AND scope = held.scope AND id > '';
        DELETE FROM origins WHERE tenant = t AND scope = held.scope;
        DELETE FROM postings WHERE tenant = t AND scope = held.scope;
        DELETE FROM vectors WHERE tenant = t AND scope = held.scope;
        PERFORM drop_graphs(t, held.scope, only_empty => false);
        UPDATE scopes SET revision = revision + 1, removals = removals + 1, records = 0, edges = 0, passages = 0, length = 0
        WHERE tenant = t AND scope = held.scope;
    END LOOP;
    DELETE FROM state WHERE tenant = t AND content AND starts_with(path || '/', scope_path || '/');
    INSERT INTO scopes (tenant, scope, path, erasures) VALUES (t, s, scope_path, 1)
    ON CONFLICT (tenant, scope) DO UPDATE SET erasures = scopes.erasures + 1;
END $$;

CREATE FUNCTION put_state(
    t bigint, s uuid, scope_path text, fence jsonb, space text, entry_key text, entry_value text,
    expected bigint, ttl float8, has_content boolean, about_ids text[]
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    next_version constant bigint := nextval('state_versions');
    expiry timestamptz;
BEGIN
    PERFORM pass_fence(t, fence);
    expiry := clock_timestamp() + make_interval(secs => ttl);
    IF expected > 0 THEN
        UPDATE state SET version = next_version, expires_at = expiry, content = has_content, about = about_ids, value = entry_value
        WHERE tenant = t AND namespace = space AND scope = s AND key = entry_key AND version = expected
            AND coalesce(expires_at > clock_timestamp(), true);
    ELSE
        INSERT INTO state VALUES (t, space, s, entry_key, next_version, expiry, has_content, about_ids, scope_path, entry_value)
        ON CONFLICT (tenant, namespace, scope, key) DO UPDATE
        SET version = next_version, expires_at = expiry, content = has_content, about = about_ids, value = entry_value
        WHERE expected IS NULL OR state.expires_at <= clock_timestamp();
    END IF;
    IF NOT FOUND THEN
        RAISE SQLSTATE 'DM001';
    END IF;
    RETURN next_version;
END $$;
