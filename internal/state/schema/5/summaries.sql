-- What has been worked out from tables' manifests. It is a cache, so any row may be deleted.
CREATE TABLE sinter_summaries (
    id      TEXT   PRIMARY KEY, -- a hash of the table's UUID and the key
    used_at BIGINT NOT NULL,
    size    BIGINT NOT NULL,    -- what the row counts against the limit
    value   BYTEA               -- last, so that SQLite reaches the others without reading it
);

-- An eviction reads this index alone.
CREATE INDEX sinter_summaries_by_use ON sinter_summaries (used_at, id, size);
