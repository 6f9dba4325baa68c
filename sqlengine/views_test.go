package sqlengine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTemporaryViews(t *testing.T) {
	s, c := fragmented(t)
	c.exec("CREATE TEMPORARY VIEW v AS SELECT id FROM t WHERE p = 'a'")
	c.exec("CREATE OR REPLACE TEMP VIEW V AS WITH w AS (SELECT * FROM v) SELECT id FROM w WHERE id > 0 UNION SELECT 7")
	c.fails("CREATE TEMPORARY VIEW v AS SELECT 1", 1050)
	c.fails("CREATE TEMPORARY VIEW w AS SELECT * FROM missing", 1146)
	c.fails("CREATE TEMPORARY VIEW w AS DELETE FROM t", 1235)
	c.fails("CREATE TEMPORARY VIEW w AS SHOW STATUS", 1235, "must be a SELECT")
	s.connect().fails("SELECT * FROM v", 1146)

	c.exec("CREATE DATABASE other")
	c.exec("USE other")
	c.expect("SELECT v.id FROM v JOIN v AS w USING (id) ORDER BY 1", "1", "2", "7")
	c.expect("WITH v AS (SELECT 9) SELECT * FROM v", "9")
	require.NotEmpty(t, c.rows("EXPLAIN SELECT * FROM v"))
	c.fails("DELETE FROM v", 1235)
	c.fails("INSERT INTO v VALUES (1)", 1235)
	c.fails("UPDATE v SET id = 1", 1235)
	require.Equal(t, 2, c.exec("DELETE FROM db.t WHERE id IN (SELECT id FROM v)"))
	c.expect("SELECT * FROM v", "7")

	for range 5 {
		c.exec("CREATE OR REPLACE TEMP VIEW v AS SELECT * FROM v UNION SELECT * FROM v")
	}
	c.fails("SELECT * FROM v, v AS w", 1436)
	c.exec("DROP VIEW v")
	c.exec("DROP VIEW IF EXISTS v")
	c.fails("DROP VIEW v", 1146)
	c.fails("SELECT * FROM v", 1146)
}

func (s *server) litter(path, text string) string {
	path = filepath.Join(s.warehouse, path)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o666))
	return path
}

func TestFileListView(t *testing.T) {
	s, c := fragmented(t)
	orphans := []string{s.litter("db/t/data/_hidden", ""), s.litter("db/t/data/orphan", "")}
	kept := []string{s.litter("db/t_2/f", ""), s.litter("db/t/.sinter-trash/f", ""), s.litter("outside/f", "")}
	require.NoError(t, os.Symlink(s.warehouse+"/outside", s.warehouse+"/db/t/link"))
	c.exec("CREATE TABLE listing (file_path string, last_modified timestamp)")
	for _, path := range append(orphans, kept[0], kept[1], s.warehouse+"/db/t/link/f", s.warehouse+"/db/t/../t_2/f") {
		c.exec("INSERT INTO listing VALUES (?, '2020-01-01')", path)
	}
	kept = append(kept, s.litter("db/t/data/recent", ""), s.litter("db/t/data/undated", ""), s.litter("db/t/data/unlisted", ""))
	c.exec("INSERT INTO listing VALUES (?, '2020-01-01'), (?, NOW()), (?, NULL), (NULL, NOW())", kept[3], "file:"+kept[3], kept[4])
	c.exec("CREATE TEMPORARY VIEW v AS SELECT * FROM listing UNION ALL SELECT file_path, TIMESTAMP '2020-01-01 00:00:00' FROM t$files")
	const call = "CALL remove_orphan_files('t', file_list_view => '%s')"

	foreign := s.litter("db/t/nested/metadata/1.metadata.json", `{"table-uuid": "other", "location": "/x"}`)
	c.fails(fmt.Sprintf(call, "v"), 1290, "another table")
	require.NoError(t, os.Remove(foreign))

	require.Len(t, c.rows(fmt.Sprintf("EXPLAIN "+call, "lake.db.listing")), 3)
	c.expect(fmt.Sprintf(call, "v"), "file:"+orphans[0], "file:"+orphans[1])
	require.Contains(t, c.text("SHOW WARNINGS"), "Ignored 4 paths")
	require.NoFileExists(t, orphans[1])
	for _, path := range kept {
		require.FileExists(t, path)
	}
	c.expect("SELECT COUNT(id) FROM t", "9")

	c.exec("CREATE TEMPORARY VIEW w AS SELECT file_path, 2020 AS last_modified FROM listing")
	c.fails(fmt.Sprintf(call, "w"), 1210, "file_list_view", "not a valid timestamp")
	c.fails(fmt.Sprintf(call, "t"), 1054, "file_path")
	c.fails(fmt.Sprintf(call, "missing"), 1146)
}

func TestExplainLooksInsideTheOrphanFloor(t *testing.T) {
	s, c := fragmented(t)
	fresh := s.litter("db/t/data/fresh", "")
	const call = "CALL remove_orphan_files('t', NOW() + INTERVAL 1 HOUR"
	require.Contains(t, c.text("EXPLAIN "+call+")"), "fresh|0|move to trash")
	require.Contains(t, c.text("SHOW WARNINGS"), "Without EXPLAIN this is refused")
	c.fails(call+")", 1290, "24 hours")
	c.fails(call+", dry_run => TRUE)", 1290, "24 hours")
	require.FileExists(t, fresh)
}
