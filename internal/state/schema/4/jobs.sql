-- Workers poll this table, so a job no longer has a ticket in River's.
ALTER TABLE sinter_jobs DROP COLUMN ticket;

-- An automatic job has the same kind as the procedure that does the same work.
UPDATE sinter_jobs SET kind = 'rewrite_manifests' WHERE kind = 'manifests';
UPDATE sinter_jobs SET kind = 'expire_snapshots' WHERE kind = 'expire';
UPDATE sinter_jobs SET kind = 'remove_orphan_files' WHERE kind = 'orphans';

-- A table's record names kinds in the work that is due, and as the keys of its
-- failures. No pattern can match inside a JSON string, where quotes are escaped.
UPDATE sinter_tables SET record = REPLACE(record, '"kind":"manifests"', '"kind":"rewrite_manifests"');
UPDATE sinter_tables SET record = REPLACE(record, '"kind":"expire"', '"kind":"expire_snapshots"');
UPDATE sinter_tables SET record = REPLACE(record, '"manifests":{"failures"', '"rewrite_manifests":{"failures"');
UPDATE sinter_tables SET record = REPLACE(record, '"expire":{"failures"', '"expire_snapshots":{"failures"');
UPDATE sinter_tables SET record = REPLACE(record, '"orphans":{"failures"', '"remove_orphan_files":{"failures"');
