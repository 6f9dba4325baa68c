package sqlengine_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
)

// as makes an account that may come from loopback without a password, and logs it in.
func (s *server) as(user string, grants ...string) *client {
	root := s.connect()
	root.exec("CREATE USER " + user)
	for _, grant := range grants {
		root.exec("GRANT " + grant + " TO " + user)
	}
	c, err := s.dial(user, "", nil)
	require.NoError(s.t, err)
	return c
}

// withTables starts a server with the tables db.t, db.secret and hidden.t.
func withTables(t *testing.T, extra ...*procedures.Procedure) (*server, *client) {
	s := start(t, extra...)
	root := s.connect()
	root.exec("CREATE DATABASE hidden")
	for _, table := range []string{"db.t", "db.secret", "hidden.t"} {
		root.exec("CREATE TABLE " + table + " (id int)")
		root.exec("INSERT INTO " + table + " VALUES (1)")
	}
	return s, root
}

var denied = regexp.MustCompile(`^Error (1142|1044|1227) `)

func (c *client) isDenied(query string) bool {
	_, err := c.try(query)
	return err != nil && denied.MatchString(err.Error())
}

// Each statement is denied without any one of its privileges, and not with all of them.
func TestStatementsNeedTheirPrivileges(t *testing.T) {
	s, root := withTables(t)
	ann := s.as("ann")
	all := []string{"SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "DROP", "ALTER"}
	for _, c := range []struct {
		needs, on  string
		statements []string
	}{
		{"SELECT", "db.t", []string{
			"SELECT * FROM db.t", "EXPLAIN SELECT * FROM db.t", "SELECT COUNT(*) FROM db.t", "SET @n = (SELECT MAX(id) FROM db.t)",
			"SELECT * FROM db.t.snapshots", "SELECT * FROM db.`t$files`", "SELECT * FROM db.t VERSION AS OF 'main'", "SELECT * FROM db.t.branch_main",
			"DESCRIBE db.t", "SHOW CREATE TABLE db.t", "SHOW TBLPROPERTIES db.t", "PREPARE p FROM 'SELECT * FROM db.t'",
			"CREATE OR REPLACE TEMPORARY VIEW v AS SELECT * FROM db.t", "CALL ancestors_of('db.t')", "CALL check_table('db.t')",
		}},
		{"INSERT", "db.t", []string{"INSERT INTO db.t VALUES (2)", "INSERT INTO db.t.branch_main VALUES (2)", "LOAD DATA LOCAL INFILE 'none' INTO TABLE db.t"}},
		{"INSERT SELECT", "db.t", []string{"INSERT INTO db.t SELECT * FROM db.t"}},
		{"UPDATE SELECT", "db.t", []string{"UPDATE db.t SET id = 3 WHERE id = 2"}},
		{"DELETE SELECT", "db.t", []string{"DELETE FROM db.t WHERE id = 3"}},
		{"ALTER", "db.t", []string{
			"ALTER TABLE db.t COMPACT", "EXPLAIN ALTER TABLE db.t COMPACT", "ALTER TABLE db.t COMPACT ASYNC", "OPTIMIZE TABLE db.t",
			"ALTER TABLE db.t EXECUTE optimize", "ALTER TABLE db.t EXECUTE optimize_manifests", "EXPLAIN CALL rewrite_data_files('lake.db.t')",
			"EXPLAIN CALL rewrite_data_files('db.t.branch_main')", "EXPLAIN CALL rewrite_manifests('db.t')", "CALL restore_files('db.t')",
			"EXPLAIN CALL rewrite_position_delete_files('db.t')", "CALL enable_compaction('db.t')", "CALL resume_maintenance('db.t')",
			"ALTER TABLE db.t CREATE TAG v1", "ALTER TABLE db.t WRITE ORDERED BY id", "ALTER TABLE db.t SET TBLPROPERTIES ('a' = 'b')",
			"ALTER TABLE db.t ADD COLUMN c int",
		}},
		{"ALTER DELETE", "db.t", []string{
			"CALL expire_snapshots('db.t')", "EXPLAIN CALL remove_orphan_files('db.t')", "EXPLAIN CALL maintain('db.t')",
			"ALTER TABLE db.t EXECUTE expire_snapshots", "CALL rollback_to_snapshot('db.t', 1)", "CALL set_current_snapshot('db.t', 1)",
			"CALL rollback_to_timestamp('db.t', NOW())", "CALL fast_forward('db.t', 'main', 'v1')", "CALL cherrypick_snapshot('db.t', 1)",
			"ALTER TABLE db.t REPLACE TAG v1", "ALTER TABLE db.t DROP TAG v1", "ALTER TABLE db.t UNSET TBLPROPERTIES ('gc.enabled')",
			"ALTER TABLE db.t SET TBLPROPERTIES ('history.expire.max-snapshot-age-ms' = '1')",
			"ALTER TABLE db.t UNSET TBLPROPERTIES ('vacuum_min_snapshots_to_keep')", "ALTER TABLE db.t UNSET TBLPROPERTIES ('nessie.commit.id')",
		}},
		{"ALTER", "db.*", []string{"CALL enable_compaction('db')", "ALTER DATABASE db SET PROPERTIES ('a' = 'b')"}},
		{"ALTER DELETE", "*.*", []string{"CALL enable_snapshot_expiration('*')", "CALL disable_orphan_removal('*', inherit => true)"}},
		{"CREATE", "db.u", []string{"CREATE TABLE db.u (id int)"}},
		{"CREATE DROP", "db.u", []string{"CREATE OR REPLACE TABLE db.u (id int)"}},
		{"DROP", "db.u", []string{"TRUNCATE db.u", "DROP TABLE db.u"}},
		{"CREATE INSERT SELECT", "db.*", []string{"CREATE TABLE db.copy AS SELECT * FROM db.t"}},
		{"CREATE SELECT", "db.*", []string{"CREATE TABLE db.twin LIKE db.t"}},
		{"SELECT ALTER DROP CREATE INSERT", "db.*", []string{"RENAME TABLE db.twin TO db.moved", "ALTER TABLE db.moved RENAME TO db.twin"}},
		{"DROP DELETE", "db.twin", []string{"DROP TABLE db.twin PURGE"}},
		{"CREATE", "more.*", []string{"CREATE DATABASE more"}},
		{"DROP", "more.*", []string{"DROP DATABASE more"}},
	} {
		needs := strings.Fields(c.needs)
		only := func(privileges []string) {
			root.exec("REVOKE ALL PRIVILEGES, GRANT OPTION FROM ann")
			root.exec("GRANT " + strings.Join(privileges, ", ") + " ON " + c.on + " TO ann")
		}
		for _, missing := range needs {
			only(slices.DeleteFunc(slices.Clone(all), func(p string) bool { return p == missing }))
			root.exec("GRANT ALL ON db.secret TO ann")
			for _, statement := range c.statements {
				if !ann.isDenied(statement) {
					t.Errorf("allowed without %s: %s", missing, statement)
				}
			}
		}
		only(needs)
		for _, statement := range c.statements {
			if ann.isDenied(statement) {
				t.Errorf("denied with %s: %s", c.needs, statement)
			}
		}
	}
}

func TestWhatNeedsAnAdministrator(t *testing.T) {
	undeclared := fakeProcedure("undeclared", nil, func(context.Context, procedures.Env, procedures.Args) (procedures.Result, error) {
		return procedures.Result{}, nil
	})
	s, root := withTables(t, undeclared)
	ann := s.as("ann", "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER ON *.*")
	dir := t.TempDir()
	for _, statement := range []string{
		"CALL undeclared()", "CALL remove_orphan_files('db.t', location => 'DIR')", "EXPLAIN CALL remove_orphan_files('db.t', NOW(), 'DIR')",
		"CALL remove_orphan_files('db.t', file_list_view => 'db.t')", "CALL register_table('db.r', 'DIR')", "CALL add_files('db.t', '`parquet`.`DIR`')",
		"ALTER TABLE db.t SET TBLPROPERTIES ('write.data.path' = 'DIR')", "ALTER TABLE db.t SET TBLPROPERTIES ('write.folder-storage.path' = 'DIR')",
		"ALTER TABLE db.t UNSET TBLPROPERTIES ('write.metadata.path')", "CREATE TABLE db.u (id int) TBLPROPERTIES ('write.metadata.path' = 'DIR')",
		"ALTER DATABASE db SET PROPERTIES ('location' = 'DIR')", "CREATE DATABASE d LOCATION 'DIR'", "CREATE TABLE db.u (id int) LOCATION 'DIR'",
		"CREATE TABLE db.u (id int) TBLPROPERTIES ('location' = 'DIR')",
		"SET GLOBAL wait_timeout = 5", "SET @@global.wait_timeout = 5", "SET @a = 1, @@GLOBAL.`wait_timeout` = 5", "SET PERSIST wait_timeout = 5",
		"SET @@persist_only.wait_timeout = 5", "SET GLOBAL compaction_service = OFF", "SET compaction_service = OFF, GLOBAL wait_timeout = 5",
		"SET GLOBAL TRANSACTION READ ONLY",
		"CREATE USER bob", "DROP USER ann", "GRANT ALL ON *.* TO ann", "REVOKE SELECT ON *.* FROM ann", "SHOW USERS", "SHOW GRANTS FOR root",
		"SET PASSWORD FOR root = 'x'", "ALTER USER ann IDENTIFIED BY 'x', bob IDENTIFIED BY 'x'",
	} {
		statement = strings.ReplaceAll(statement, "DIR", dir)
		if !ann.isDenied(statement) {
			t.Errorf("allowed: %s", statement)
		}
	}
	ann.exec("SET wait_timeout = 5, @a = 1, compaction_service = OFF")
	ann.exec("SET NAMES utf8mb4")
	root.exec("ALTER TABLE db.t SET TBLPROPERTIES ('write.data.path' = '" + dir + "')")
	ann.exec("CREATE TABLE db.twin LIKE db.t")
	require.NotContains(t, ann.text("SHOW TBLPROPERTIES db.twin"), dir)
	root.exec("GRANT ALL ON *.* TO ann WITH GRANT OPTION")
	ann.exec("CALL undeclared()")
	root.exec("REVOKE DROP ON *.* FROM ann")
	ann.fails("CALL undeclared()", 1227, "administrator")
}

func TestNamesLeadNowhereElse(t *testing.T) {
	s, root := withTables(t)
	root.exec("CREATE TABLE db.own (id int)")
	catalog, err := sql.Open("sqlite", filepath.Join(s.warehouse, "catalog.db"))
	require.NoError(t, err)
	defer catalog.Close()
	_, err = catalog.ExecContext(t.Context(), "UPDATE iceberg_tables SET table_name = 't$own' WHERE table_name = 'own'") // Spark allows the name.
	require.NoError(t, err)
	ann := s.as("ann", "ALL ON db.t", "CREATE ON *.*")
	ann.fails("SELECT * FROM db.`t$own`", 1142)
	ann.fails("INSERT INTO db.`t$own` VALUES (1)", 1142)
	ann.fails("INSERT INTO db.t SELECT * FROM db.secret", 1142)
	ann.fails("DELETE FROM db.t WHERE id IN (SELECT id FROM db.secret)", 1142)
	ann.fails("UPDATE db.t JOIN db.secret s SET s.id = 2", 1142)
	ann.fails("CALL ancestors_of('db.t', (SELECT MAX(id) FROM db.secret))", 1142)
	ann.fails("DROP TABLE db.t, db.secret", 1142)
	ann.fails("CALL enable_compaction('db')", 1142, "ALTER on `db`.*")
	for _, statement := range []string{"CREATE TABLE db.`../../out` (id int)", "CREATE TABLE db.`..` (id int)", "CREATE DATABASE `..`", "CREATE DATABASE `/tmp`"} {
		_, err := ann.try(statement)
		require.Error(t, err, statement)
	}
}

func TestOnlyWhatMayBeReadIsShown(t *testing.T) {
	s, root := withTables(t)
	for _, table := range []string{"db.t", "db.secret", "hidden.t"} {
		root.exec("ALTER TABLE " + table + " COMPACT")
	}
	ann := s.as("ann", "SELECT ON db.t")
	ann.expect("SHOW DATABASES", "db", "information_schema", "sinter")
	ann.expect("SHOW TABLES FROM db", "t")
	ann.expect("SELECT DISTINCT table_name FROM sinter.jobs", "db.t")
	ann.expect("SELECT table_name FROM sinter.table_health", "db.t")
	require.Empty(t, ann.rows("SELECT * FROM sinter.workers"))
	queries := []string{"SHOW COMPACTIONS", "SHOW TABLE STATUS FROM db", "SHOW FULL TABLES FROM db", "SHOW CREATE TABLE sinter.jobs"}
	for _, database := range []string{"sinter", "information_schema"} {
		for _, table := range ann.rows("SHOW TABLES FROM " + database) {
			queries = append(queries, "SELECT * FROM "+database+".`"+table+"`")
		}
	}
	for _, query := range queries {
		require.NotRegexp(t, `\b(secret|hidden)\b`, ann.text(query), query)
	}

	// A refusal is the same for what exists and what does not, and suggests neither.
	for _, form := range []string{
		"SELECT * FROM db.%s", "SELECT * FROM db.%s.files", "INSERT INTO db.%s (nope) VALUES (1)", "DROP TABLE IF EXISTS db.%s",
		"CALL check_table('db.%s')", "SHOW COMPACTIONS db.%s", "USE %s", "SHOW TABLES FROM %s", "SELECT * FROM %s.t", "SHOW COLUMNS FROM db.%s",
		"SHOW CREATE TABLE db.%s", "SHOW INDEX FROM db.%s", "SHOW CREATE DATABASE %s",
	} {
		for _, name := range []string{"secret", "hidden"} {
			_, exists := ann.try(fmt.Sprintf(form, name))
			_, missing := ann.try(fmt.Sprintf(form, name[:5]))
			require.Error(t, exists, form)
			require.EqualError(t, missing, strings.ReplaceAll(exists.Error(), name, name[:5]))
		}
	}
}

func TestChangesReachOpenSessionsAndPreparedStatements(t *testing.T) {
	s, root := withTables(t)
	ann := s.as("ann", "SELECT, ALTER ON db.*")
	ann.exec("PREPARE p FROM 'ALTER TABLE db.t COMPACT'")
	prepared, err := ann.conn.PrepareContext(t.Context(), "SELECT * FROM db.t WHERE id = ?")
	require.NoError(t, err)
	defer prepared.Close()
	root.exec("REVOKE SELECT, ALTER ON db.* FROM ann")
	ann.fails("EXECUTE p", 1142, "ALTER")
	_, err = prepared.ExecContext(t.Context(), 1)
	require.Regexp(t, denied, err)

	root.exec("DROP USER ann")
	root.exec("CREATE USER ann")
	ann.fails("SELECT 1", 1045, "dropped")
}

func TestUsersSeeAndKillOnlyTheirOwn(t *testing.T) {
	s := start(t)
	root := s.connect()
	ann := s.as("ann")
	bob := s.as("bob")
	other, err := s.dial("ann", "", nil)
	require.NoError(t, err)
	id := ann.text("SELECT CONNECTION_ID()")
	done := ann.background("SELECT GET_LOCK('running', 0), SLEEP(600)")
	root.awaitLock("running")
	for _, query := range []string{"SHOW FULL PROCESSLIST", "SELECT * FROM information_schema.processlist"} {
		require.NotContains(t, bob.text(query), "ann")
		require.Contains(t, other.text(query), "SLEEP")
		require.Contains(t, root.text(query), "SLEEP")
	}
	bob.fails("KILL QUERY "+id, 1095)
	bob.fails("KILL "+id, 1095)
	require.Contains(t, root.text("SHOW PROCESSLIST"), "SLEEP")
	other.exec("KILL QUERY " + id)
	requireCode(t, <-done, 1317)
	ann.expect("SELECT CURRENT_USER(), CURRENT_USER, USER()", "ann@%|ann@%|ann@127.0.0.1")
}

func TestAbortNeedsTheOwnerOrAlter(t *testing.T) {
	s, root := withTables(t)
	ann := s.as("ann", "ALTER ON db.t")
	bob := s.as("bob", "SELECT ON db.t")
	ann.exec("ALTER TABLE db.t COMPACT ASYNC")
	abort := "ABORT COMPACTIONS " + ann.text("SELECT LAST_INSERT_ID()")
	bob.fails(abort, 1142)
	require.Contains(t, ann.text("SHOW COMPACTIONS"), "queued")
	root.exec("REVOKE ALTER ON db.t FROM ann")
	ann.exec(abort)
	root.exec("GRANT ALTER ON db.t TO bob")
	bob.exec(abort)
}

func TestEveryStatementHasARule(t *testing.T) {
	read := func(pattern string) (text string) {
		files, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, file := range files {
			content, err := os.ReadFile(file)
			require.NoError(t, err)
			text += string(content)
		}
		return text
	}
	rules := read("internal/exec/authorize/*.go")
	nodes := regexp.MustCompile(`\*(\w+)\) node\(\)`).FindAllStringSubmatch(read("internal/grammar/*.go"), -1)
	require.NotEmpty(t, nodes)
	for _, node := range nodes {
		if !regexp.MustCompile(`case .*\*grammar\.` + node[1] + `\b`).MatchString(rules) {
			t.Errorf("internal/exec/authorize does not say what a grammar.%s needs", node[1])
		}
	}
}

func TestEveryProcedureDeclaresItsAccess(t *testing.T) {
	for _, p := range slices.Concat(procedures.Builtin(), procedures.Commands(), new(service.Service).Procedures()) {
		needsPath := slices.ContainsFunc(p.Params, func(param procedures.Param) bool { return param.Path && param.Required })
		require.Equal(t, needsPath, p.Access == procedures.Administers, p.Name)
		for _, param := range p.Params {
			if regexp.MustCompile(`location|path|dir|_file$`).MatchString(param.Name) {
				require.True(t, param.Path, "%s of %s", param.Name, p.Name)
			}
		}
	}
}

func TestNoTableTakesThePlaceOfTheCatalogsJournal(t *testing.T) {
	s, root := withTables(t)
	ann := s.as("ann", "CREATE ON *.*")
	for _, database := range []string{"`catalog.db-journal`", "`catalog.db-wal`", "`catalog.db-shm`"} {
		ann.exec("CREATE DATABASE " + database)
		_, err := ann.try("CREATE TABLE " + database + ".t (id int)")
		require.ErrorContains(t, err, "Sinter keeps its own files")
		root.exec("INSERT INTO db.t VALUES (2)")
	}
}

func TestLikeBringsNoRetentionWithoutDelete(t *testing.T) {
	s, root := withTables(t)
	ann := s.as("ann", "SELECT, CREATE, DROP ON db.*")
	ann.exec("CREATE TABLE db.model (id int) TBLPROPERTIES ('history.expire.max-snapshot-age-ms' = '1')")
	ann.fails("REPLACE TABLE db.t LIKE db.model", 1142, "DELETE")
	ann.exec("REPLACE TABLE db.t LIKE db.secret")
	root.exec("GRANT DELETE ON db.t TO ann")
	ann.exec("REPLACE TABLE db.t LIKE db.model")
}

func TestARefusedPurgeNamesNoHiddenTable(t *testing.T) {
	s, root := withTables(t)
	require.NoError(t, os.WriteFile(root.text("SELECT manifest_list FROM hidden.t.snapshots"), []byte("damaged"), 0o600))
	_, err := s.as("ann", "ALL ON db.*").try("DROP TABLE db.t PURGE")
	require.ErrorContains(t, err, "nothing was dropped")
	require.NotContains(t, err.Error(), "hidden")
	_, err = root.try("DROP TABLE db.t PURGE")
	require.ErrorContains(t, err, "hidden.t")
}
