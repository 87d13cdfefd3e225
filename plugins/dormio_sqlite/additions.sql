-- These only save time. A program that does not know them reads and writes the file as before, so they are part of no
-- schema version, and are added to any file that lacks them.

-- What the keyword index does not cover, and the edges that name their sources: forgetting must search both.
CREATE INDEX IF NOT EXISTS unindexed ON records (scope)
WHERE kind = 'skill' OR instr(body, '"searchable":false') OR instr(body, '"tool_calls":');
CREATE INDEX IF NOT EXISTS derived_edges ON edges (scope) WHERE instr(body, '"derived_from":["');

-- The mark of sweeping.py.
CREATE TABLE IF NOT EXISTS swept (
    sweeps INTEGER NOT NULL,
    salt INTEGER,   -- of the log that holds every page written since the last sweep
    totals TEXT     -- the file's counters, if that sweep was made on closing
);
INSERT INTO swept SELECT 0, NULL, NULL WHERE NOT EXISTS (SELECT 1 FROM swept);
