-- The snapshots that each server's queries are reading. An expiry in another
-- process waits for them. A server that reads none has no row.
CREATE TABLE sinter_pins (
    server  TEXT   PRIMARY KEY, -- random, and new at each start
    pins    TEXT   NOT NULL,    -- JSON
    seen_at BIGINT NOT NULL
);
