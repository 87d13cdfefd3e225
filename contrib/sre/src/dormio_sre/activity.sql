SELECT pid, datname AS database, state, wait_event, pg_blocking_pids(pid) AS blocked_by, query,
       round(extract(epoch FROM clock_timestamp() - query_start)::numeric, 1)::float AS seconds
FROM pg_stat_activity
WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
ORDER BY query_start
