package sqlengine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/sqltext"
)

const encryptedV3 = "TBLPROPERTIES ('format-version' = '3', 'encryption.key-id' = 'k1')"

func TestNoPlaintextGoesIntoAnEncryptedTable(t *testing.T) {
	s, c := fragmented(t)
	c.exec("CREATE TABLE vacant (id int) " + encryptedV3)
	c.exec("CREATE TABLE source AS SELECT 1 id")
	source := filepath.Join(t.TempDir(), "data")
	require.NoError(t, os.CopyFS(source, os.DirFS(filepath.Join(s.warehouse, "db", "source", "data"))))
	c.exec("ALTER TABLE t SET " + encryptedV3)
	before := s.filesBelow("db")

	for _, statement := range []string{
		"INSERT INTO vacant VALUES (1)",
		"ALTER TABLE vacant CREATE BRANCH b",
		"CALL add_files('vacant', " + sqltext.String("`parquet`.`"+source+"`") + ")",
		"CREATE TABLE filled " + encryptedV3 + " AS SELECT 1 id",
		"REPLACE TABLE source " + encryptedV3 + " AS SELECT 1 id",
		"REPLACE TABLE t AS SELECT 1 id",
		"UPDATE t SET id = 0",
		"DELETE FROM t WHERE id = 1",
		"TRUNCATE t",
		"CALL rewrite_manifests('t')",
	} {
		c.fails(statement, 1235, "encrypted")
	}
	c.exec("BEGIN")
	c.fails("INSERT INTO vacant VALUES (1)", 1235, "encrypted")
	c.exec("COMMIT")
	for _, statement := range []string{"ALTER TABLE t COMPACT", "CALL rewrite_data_files('t', options => map('rewrite-all', 'true'))"} {
		require.Contains(t, c.text("EXPLAIN "+statement), "in an encrypted table")
		c.rows(statement)
	}
	require.Equal(t, before, s.filesBelow("db"))
	c.fails("CREATE TABLE old (id int) TBLPROPERTIES ('encryption.key-id' = 'k1')", 1210, "format-version 3")
}

func TestKeySetDuringATransactionStopsItsCommit(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.exec("CREATE TABLE t (id int) TBLPROPERTIES ('format-version' = '3')")
	c.exec("BEGIN")
	c.exec("INSERT INTO t VALUES (1)")
	s.connect().exec("ALTER TABLE t SET " + encryptedV3)
	c.fails("COMMIT", 1235, "encrypted")
	require.Empty(t, s.parquetFiles())
}

func TestStoredKeysMakeATableEncrypted(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.exec("CREATE TABLE named (id int) " + encryptedV3)
	c.exec("CREATE TABLE unnamed (id int) TBLPROPERTIES ('format-version' = '3')")
	for _, name := range []string{"named", "unnamed"} {
		s.editMetadata(name, strings.NewReplacer(`"table-uuid"`, `"encryption-keys": [{"key-id": "a", "encrypted-key-metadata": "AAAA"}], "table-uuid"`))
		c.fails("INSERT INTO "+name+" VALUES (1)", 1235, "encrypted")
	}
	c.fails("ALTER TABLE named UNSET TBLPROPERTIES ('encryption.key-id')", 1290, "decrypted")
	c.fails("ALTER TABLE named SET TBLPROPERTIES ('encryption.key-id' = 'k2')", 1290, "decrypted")
}
