PRAGMA foreign_keys = ON;
PRAGMA secure_delete = ON;
PRAGMA cache_size = -16000;
PRAGMA journal_size_limit = 0;
PRAGMA wal_autocheckpoint = 0;
PRAGMA busy_timeout = 0;
