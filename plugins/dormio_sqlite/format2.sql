-- A migration that was cut short runs this again.

-- What `dormio.text.analysis` makes of each record, so that recall need not read its text again.
CREATE TABLE IF NOT EXISTS analyses (
    record INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE,
    analysis BLOB NOT NULL
);
-- A process of an earlier release may still be running, and would leave the analysis of the words that it cuts.
CREATE TRIGGER IF NOT EXISTS drop_analysis AFTER UPDATE ON records BEGIN
    DELETE FROM analyses WHERE record = old.number;
END;
