-- A state of format version 1 as release 629ad84 wrote it, dumped by sqlite3.
-- The host, the path and the year were replaced, and the TLS key was left out.
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE river_leader (
    elected_at timestamp NOT NULL,
    expires_at timestamp NOT NULL,
    leader_id text NOT NULL,
    name text PRIMARY KEY NOT NULL DEFAULT 'default' CHECK (name = 'default'),
    CONSTRAINT name_length CHECK (length(name) > 0 AND length(name) < 128),
    CONSTRAINT leader_id_length CHECK (length(leader_id) > 0 AND length(leader_id) < 128)
);
CREATE TABLE river_migration (
    line text NOT NULL,
    version integer NOT NULL,
    created_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
    CONSTRAINT line_length CHECK (length(line) > 0 AND length(line) < 128),
    CONSTRAINT version_gte_1 CHECK (version >= 1),
    PRIMARY KEY (line, version)
);
INSERT INTO river_migration VALUES('main',1,'2024-12-30 07:10:11');
INSERT INTO river_migration VALUES('main',2,'2024-12-30 07:10:11');
INSERT INTO river_migration VALUES('main',3,'2024-12-30 07:10:11');
INSERT INTO river_migration VALUES('main',4,'2024-12-30 07:10:11');
INSERT INTO river_migration VALUES('main',5,'2024-12-30 07:10:11');
INSERT INTO river_migration VALUES('main',6,'2024-12-30 07:10:11');
INSERT INTO river_migration VALUES('main',7,'2024-12-30 07:10:11');
INSERT INTO river_migration VALUES('main',8,'2024-12-30 07:10:11');
CREATE TABLE river_notification (
    id integer PRIMARY KEY AUTOINCREMENT,
    created_at timestamp NOT NULL DEFAULT (datetime('now', 'subsec')),
    payload text NOT NULL,
    topic text NOT NULL,
    CONSTRAINT topic_length CHECK (length(topic) > 0 AND length(topic) < 128)
);
INSERT INTO river_notification VALUES(1,'2024-12-30 07:10:12.643','{"queue": "compactor"}','river_insert');
INSERT INTO river_notification VALUES(2,'2024-12-30 07:10:16.046','{"queue": "compactor"}','river_insert');
CREATE TABLE river_queue (
    name text PRIMARY KEY NOT NULL,
    created_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
    metadata blob NOT NULL DEFAULT (jsonb('{}')),
    paused_at timestamp,
    updated_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP
);
INSERT INTO river_queue VALUES('server','2024-12-30 07:10:11.286',X'0c',NULL,'2024-12-30 07:10:12.290');
INSERT INTO river_queue VALUES('compactor','2024-12-30 07:10:12.615',X'0c',NULL,'2024-12-30 07:10:12.615');
CREATE TABLE river_job (
    id integer PRIMARY KEY AUTOINCREMENT,
    args blob NOT NULL DEFAULT (jsonb('{}')),
    attempt integer NOT NULL DEFAULT 0,
    attempted_at timestamp,
    attempted_by blob, -- json
    created_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
    errors blob, -- json
    finalized_at timestamp,
    kind text NOT NULL,
    max_attempts integer NOT NULL DEFAULT 25,
    metadata blob NOT NULL DEFAULT (jsonb('{}')),
    priority integer NOT NULL DEFAULT 1,
    queue text NOT NULL DEFAULT 'default',
    state text NOT NULL DEFAULT 'available',
    scheduled_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
    tags blob NOT NULL DEFAULT (jsonb('[]')),
    unique_key blob,
    unique_states integer,
    CONSTRAINT finalized_or_finalized_at_null CHECK (
        (finalized_at IS NULL AND state NOT IN ('cancelled', 'completed', 'discarded')) OR
        (finalized_at IS NOT NULL AND state IN ('cancelled', 'completed', 'discarded'))
    ),
    CONSTRAINT priority_in_range CHECK (priority >= 1 AND priority <= 4),
    CONSTRAINT queue_length CHECK (length(queue) > 0 AND length(queue) < 128),
    CONSTRAINT kind_length CHECK (length(kind) > 0 AND length(kind) < 128),
    CONSTRAINT state_valid CHECK (state IN ('available', 'cancelled', 'completed', 'discarded', 'pending', 'retryable', 'running', 'scheduled'))
);
INSERT INTO river_job VALUES(1,X'6c376a6f621333',1,'2024-12-30 07:10:12.840',NULL,'2024-12-30 07:10:12.643',NULL,'2024-12-30 07:10:12.854','sinter_job',1,X'cc26c71272697665723a756e697175655f6e6f6e6365c71066633730663963336138343131333037',2,'compactor','completed','2024-12-30 07:10:12.643',X'0b',NULL,NULL);
INSERT INTO river_job VALUES(2,X'6c376a6f621335',0,NULL,NULL,'2024-12-30 07:10:16.045',NULL,NULL,'sinter_job',1,X'cc26c71272697665723a756e697175655f6e6f6e6365c71064376437303563613537326331363833',1,'compactor','available','2024-12-30 07:10:16.045',X'0b',NULL,NULL);
CREATE TABLE sinter_accounts (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    user_name TEXT NOT NULL,
    host      TEXT NOT NULL,
    method    TEXT NOT NULL,
    hash      TEXT NOT NULL, -- salted and slow; '' for no password
    native    TEXT NOT NULL, -- what mysql_native_password checks against; '' under another method
    UNIQUE (user_name, host)
);
INSERT INTO sinter_accounts VALUES(1,'ann','%','caching_sha2_password','pbkdf2-sha256-600000$RM5PT4ZHICEX5RB2JEQZ6DBXL6$0b7b49d6e2e3e7b12c58dadeff712b05cb1a94d6e857490a69e1969de36b5ee7','');
INSERT INTO sinter_accounts VALUES(2,'bob','localhost','mysql_native_password','pbkdf2-sha256-600000$I2HOXC46YGCXTLOD3BELQS627R$9c40c05a8fcd7c31fac1c7b7bdf7551ff6c8565ce81591005100bebde5e5ff3c','350beba0ba8f7ba4e147a3e652be04a3b53b4479');
INSERT INTO sinter_accounts VALUES(4,'eve','%','caching_sha2_password','','');
CREATE TABLE sinter_grants (
    account    BIGINT NOT NULL,
    namespace  TEXT   NOT NULL,
    table_name TEXT   NOT NULL,
    privilege  TEXT   NOT NULL,
    PRIMARY KEY (account, namespace, table_name, privilege)
);
INSERT INTO sinter_grants VALUES(1,'db','t','DELETE');
INSERT INTO sinter_grants VALUES(1,'db','t','ALTER');
INSERT INTO sinter_grants VALUES(2,'db','','SELECT');
CREATE TABLE sinter_certificate (
    id  INTEGER PRIMARY KEY,
    pem TEXT NOT NULL
);
CREATE TABLE sinter_format (version INTEGER PRIMARY KEY);
INSERT INTO sinter_format VALUES(1);
CREATE TABLE sinter_catalog (name TEXT NOT NULL);
INSERT INTO sinter_catalog VALUES('sinter');
CREATE TABLE sinter_workers (
	id         INTEGER PRIMARY KEY AUTOINCREMENT,
	role       TEXT NOT NULL,
	host       TEXT NOT NULL,
	pid        BIGINT NOT NULL,
	pid_space  TEXT NOT NULL, -- equal for processes that can see each other's ids
	slots      BIGINT NOT NULL,
	started_at BIGINT NOT NULL,
	seen_at    BIGINT NOT NULL
);
INSERT INTO sinter_workers VALUES(2,'compactor','host',7406,'host',3,1735542612612,1735542615625);
CREATE TABLE sinter_jobs (
	id           INTEGER PRIMARY KEY AUTOINCREMENT,
	token        TEXT NOT NULL,
	namespace    TEXT NOT NULL,
	table_name   TEXT NOT NULL,
	kind         TEXT NOT NULL,
	reason       TEXT NOT NULL,
	user_name    TEXT NOT NULL,
	automatic    BOOLEAN NOT NULL,
	request      TEXT NOT NULL,
	lane         TEXT NOT NULL,             -- the role that should run it; '' for its waiter alone
	waiter       BIGINT NOT NULL,           -- the worker whose statement waits for it, or 0
	created_at   BIGINT NOT NULL,
	state        TEXT NOT NULL,
	ticket       BIGINT NOT NULL DEFAULT 0, -- in river_job
	worker       BIGINT NOT NULL DEFAULT 0,
	executor     TEXT NOT NULL DEFAULT '',
	attempts     BIGINT NOT NULL DEFAULT 0,
	takeovers    BIGINT NOT NULL DEFAULT 0,
	abort_reason TEXT NOT NULL DEFAULT '',
	phase        TEXT NOT NULL DEFAULT '',
	done         BIGINT NOT NULL DEFAULT 0,
	total        BIGINT NOT NULL DEFAULT 0,
	started_at   BIGINT NOT NULL DEFAULT 0,
	ended_at     BIGINT NOT NULL DEFAULT 0,
	files_before BIGINT NOT NULL DEFAULT 0,
	files_after  BIGINT NOT NULL DEFAULT 0,
	bytes_before BIGINT NOT NULL DEFAULT 0,
	bytes_after  BIGINT NOT NULL DEFAULT 0,
	message      TEXT NOT NULL DEFAULT '',
	reply        TEXT NOT NULL DEFAULT ''   -- until its waiter has read it
);
INSERT INTO sinter_jobs VALUES(1,'7b1820e4-fc8f-4582-bb3e-445742f771d4','db','t','minor','manual','ann',0,'','',1,1735542612155,'succeeded',0,1,'server host:7350',1,0,'','',0,0,1735542612161,1735542612164,0,0,0,0,'Nothing to do: no data file has more than one delta; COMPACT ''major'' applies single ones','');
INSERT INTO sinter_jobs VALUES(2,'90e8cdec-fc47-490c-b6b5-13c8612c5648','db','t','major','manual','eve',0,'','',1,1735542612237,'succeeded',0,1,'server host:7350',1,0,'','',0,0,1735542612241,1735542612245,0,0,0,0,'Nothing to do: the data files have no deltas; COMPACT ''full'' merges small ones','');
INSERT INTO sinter_jobs VALUES(3,'fea96816-75ad-4387-afc0-d5be8cd82ec5','db','t','orphans','orphan removal runs once a day','',1,'','compactor',0,1735542612642,'succeeded',1,2,'compactor host:7406',1,0,'','',0,0,1735542612844,1735542612852,0,0,0,0,'Nothing to do: listed 13 files, and the table needs every one','');
INSERT INTO sinter_jobs VALUES(4,'','','','check','periodic','',1,'','',0,1735542612624,'succeeded',0,0,'compactor host:7406',0,0,'','',0,0,1735542612624,1735542612653,0,0,0,0,'Queued 1 job. Checked 1 table and read 1: 1 with work due','');
INSERT INTO sinter_jobs VALUES(5,'693237c4-b185-4b98-8293-4f6a20772b94','db','t','full','manual','ann',0,'{"table_uuid":"88c8cac6-48cb-4542-81a1-5945aa0715de","now":"2024-12-30T07:10:16.033134971Z","zone":"Local","table":["db","t"],"tier":"full","where":"id \u003e= 0"}','compactor',0,1735542616040,'queued',2,0,'',0,0,'','',0,0,0,0,0,0,0,0,'','');
CREATE TABLE sinter_policies (
    namespace  TEXT    NOT NULL,
    table_name TEXT    NOT NULL,
    activity   TEXT    NOT NULL,
    table_uuid TEXT    NOT NULL,
    enabled    BOOLEAN NOT NULL,
    params     TEXT    NOT NULL, -- JSON
    PRIMARY KEY (namespace, table_name, activity)
);
INSERT INTO sinter_policies VALUES('db','','compaction','',1,'{"target_size_mb":256}');
INSERT INTO sinter_policies VALUES('db','t','snapshot_expiration','88c8cac6-48cb-4542-81a1-5945aa0715de',1,'{"older_than_days":90,"retain_last":7}');
INSERT INTO sinter_policies VALUES('','','orphan_removal','',1,'{"older_than_days":4,"trash_days":30}');
CREATE TABLE sinter_globals (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
INSERT INTO sinter_globals VALUES('compaction_parallel_jobs','3');
INSERT INTO sinter_globals VALUES('sinter.compaction.full.file-count','50');
CREATE TABLE sinter_tables (
    namespace  TEXT NOT NULL,
    table_name TEXT NOT NULL,
    record     TEXT NOT NULL, -- JSON
    PRIMARY KEY (namespace, table_name)
);
INSERT INTO sinter_tables VALUES('db','t','{"uuid":"88c8cac6-48cb-4542-81a1-5945aa0715de","version":"/warehouse/db/t/metadata/00003-8756c0fd-e452-400e-943a-fe6f0dd99e1e.metadata.json","settings":"71a9a06a78c8d6df9b996863","findings":{"snapshots":3,"expiring":0},"last_sweep":"2024-12-30T07:10:12.851604571Z"}');
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('river_job',2);
INSERT INTO sqlite_sequence VALUES('sinter_workers',2);
INSERT INTO sqlite_sequence VALUES('sinter_accounts',4);
INSERT INTO sqlite_sequence VALUES('sinter_jobs',5);
INSERT INTO sqlite_sequence VALUES('river_notification',2);
CREATE INDEX river_notification_created_at_idx ON river_notification (created_at);
CREATE INDEX river_notification_topic_id_idx ON river_notification (topic, id);
CREATE INDEX river_job_kind ON river_job (kind);
CREATE INDEX river_job_state_and_finalized_at_index ON river_job (state, finalized_at) WHERE finalized_at IS NOT NULL;
CREATE INDEX river_job_prioritized_fetching_index ON river_job (state, queue, priority, scheduled_at, id);
CREATE UNIQUE INDEX river_job_unique_idx ON river_job (unique_key)
    WHERE unique_key IS NOT NULL
        AND unique_states IS NOT NULL
        AND CASE state
            WHEN 'available' THEN unique_states & (1 << 0)
            WHEN 'cancelled' THEN unique_states & (1 << 1)
            WHEN 'completed' THEN unique_states & (1 << 2)
            WHEN 'discarded' THEN unique_states & (1 << 3)
            WHEN 'pending'   THEN unique_states & (1 << 4)
            WHEN 'retryable' THEN unique_states & (1 << 5)
            WHEN 'running'   THEN unique_states & (1 << 6)
            WHEN 'scheduled' THEN unique_states & (1 << 7)
            ELSE 0
        END >= 1;
CREATE UNIQUE INDEX sinter_jobs_one_per_table ON sinter_jobs (namespace, table_name) WHERE state = 'running';
CREATE UNIQUE INDEX sinter_jobs_one_per_trigger ON sinter_jobs (namespace, table_name, kind) WHERE automatic AND ended_at = 0;
CREATE INDEX sinter_jobs_by_end ON sinter_jobs (ended_at, namespace, table_name);
CREATE INDEX sinter_jobs_checks ON sinter_jobs (id) WHERE kind = 'check';
COMMIT;
