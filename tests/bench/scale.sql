-- Copies the seed's records past the needles, once for each row of `shifts`, as if they had been written again.
-- In the seed, a record's number, position and version are all alike.
CREATE TEMP TABLE seed AS SELECT * FROM records WHERE number > (SELECT needles FROM plan);
CREATE TEMP TABLE words AS SELECT DISTINCT scope, term FROM postings;
CREATE TEMP VIEW copies AS SELECT number + shift AS new, seed.* FROM shifts CROSS JOIN seed;

INSERT INTO records
SELECT new, scope, printf('m%07d', new), new, new, at, until, expires_at, archived, layer, kind, source, importance,
    key, label, conversation, json_set(body, '$.id', printf('m%07d', new), '$.position', new, '$.version', new)
FROM copies;
INSERT INTO analyses SELECT new, analysis FROM copies CROSS JOIN analyses ON record = number;
INSERT INTO indexed SELECT new, new, passages, length, terms FROM copies CROSS JOIN indexed ON record = number;
INSERT INTO vectors (record, scope, model, passages, data)
SELECT new, copies.scope, model, passages, data FROM copies CROSS JOIN vectors ON record = number;
INSERT INTO postings
SELECT scope, term, slot + (shift << 20), counts FROM words CROSS JOIN shifts CROSS JOIN postings USING (scope, term)
WHERE slot >> 20 > (SELECT needles FROM plan);
UPDATE scopes SET (revision, passages, length) = (SELECT max(record), sum(passages), sum(length) FROM indexed);
