-- A migration that was cut short runs this again.

-- What `dormio.text.analysis` makes of the record, so that recall need not read its text again.
ALTER TABLE records ADD COLUMN IF NOT EXISTS analysis bytea;
ALTER TABLE records ALTER analysis SET STATISTICS 0;

-- As before, but the analysis does not carry over. A replica of an earlier release may still be running, and would
-- keep the analysis of the words that it cuts.
CREATE OR REPLACE FUNCTION take_record(t bigint, s uuid, record_id text, expected bigint) RETURNS records
LANGUAGE plpgsql AS $$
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
    taken.analysis := NULL;
    RETURN taken;
END $$;

-- Gives analyses to records that have none, and new postings to those whose item has any. Vectors and heads stay.
CREATE OR REPLACE FUNCTION reanalyse(t bigint, s uuid, items jsonb) RETURNS void LANGUAGE plpgsql
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    item jsonb;
    stored records;
    fresh records;
    more_length bigint := 0;
BEGIN
    PERFORM pass_fence(t, NULL);
    PERFORM FROM scopes WHERE tenant = t AND scope = s FOR UPDATE;
    FOR item IN SELECT jsonb_array_elements(items) LOOP
        SELECT * INTO stored FROM records WHERE tenant = t AND scope = s AND position = (item->'position')::bigint;
        CONTINUE WHEN NOT FOUND OR stored.analysis IS NOT NULL OR stored.version <> (item->'version')::bigint;
        fresh := jsonb_populate_record(stored, item);
        UPDATE records SET analysis = fresh.analysis, terms = fresh.terms, length = fresh.length
        WHERE tenant = t AND scope = s AND position = stored.position;
        IF item ? 'postings' THEN
            DELETE FROM postings
            WHERE tenant = t AND scope = s AND term = ANY (stored.terms) AND position = stored.position;
            INSERT INTO postings (tenant, scope, position, term, passage, frequency, length)
            SELECT t, s, stored.position, posting->>0, (posting->1)::integer, (posting->2)::integer, (posting->3)::integer
            FROM jsonb_array_elements(item->'postings') AS posting;
            more_length := more_length + fresh.length - stored.length;
        END IF;
    END LOOP;
    UPDATE scopes SET length = length + more_length WHERE tenant = t AND scope = s;
END $$;
