//go:build interop

package places

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/test/peers"
)

// Spark writes, Sinter runs every tier and procedure, and Spark reads the same rows.
func TestMaintenance(t *testing.T) {
	everywhere(t, func(d *database) {
		d.create()
		d.spark("DELETE FROM $t WHERE id % 10 = 0", "DELETE FROM $t WHERE id % 10 = 2")
		d.call("delete_keys", peers.Args{"query": "SELECT 7L AS id", "spec": 0, "partition": []int{1}}, nil)
		want := d.agree(239)

		for _, step := range []struct{ sql, files string }{
			{"CALL system.rewrite_manifests('$t')", "6 data"},
			{"ALTER TABLE $t COMPACT 'minor'", "6 data, 4 delete files"},
			{"ALTER TABLE $t COMPACT 'major'", "6 data, 0 delete files"},
			{"ALTER TABLE $t COMPACT 'full'", "2 data, 0 delete files"},
			{"CALL system.rewrite_data_files('$t', 'sort', 's DESC', map('rewrite-all', 'true'))", "2 data, 0 delete files"},
		} {
			before := d.values("SELECT count(*) FROM $t.snapshots")
			d.sinter(step.sql)
			require.NotEqual(d.t, before, d.values("SELECT count(*) FROM $t.snapshots"), "%s committed nothing", step.sql)
			require.Regexp(d.t, step.files, d.values("SELECT concat(sum(content = 0), ' data, ', sum(content > 0), ' delete files') FROM $t.files")[0], step.sql)
			require.Equal(d.t, want, d.rows(), step.sql)
		}
		d.expire()
		d.removeOrphans()
		require.Equal(d.t, want, d.rows())
		require.Equal(d.t, []string{"ok"}, d.values("CALL system.check_table('$t', true)"))
		d.spark(insert(1000, 1))
		d.agree(240)
	})
}

const everyFile = "SELECT DISTINCT file_path FROM $t.all_files UNION SELECT path FROM $t.all_manifests UNION SELECT manifest_list FROM $t.snapshots"

func (d *database) expire() {
	before := d.values(everyFile)
	d.sinter("CALL system.expire_snapshots('$t', TIMESTAMP '2100-01-01 00:00:00')")
	require.Len(d.t, d.spark("SELECT * FROM $t.snapshots").Rows, 1)
	after := d.values(everyFile)
	require.Less(d.t, len(after), len(before))
	require.ElementsMatch(d.t, after, d.existing(before...))
}

// removeOrphans makes files old by a list, since an object store sets their times itself.
func (d *database) removeOrphans() {
	var orphan string
	d.call("put_file", peers.Args{"name": "data/part=0/a b+c%2F.parquet"}, &orphan)
	plan := d.sinter("EXPLAIN CALL system.remove_orphan_files('$t', TIMESTAMP '2100-01-01 00:00:00')").Column("name")
	require.Len(d.t, plan, 1)
	require.True(d.t, strings.HasSuffix(plan[0], "/a b+c%2F.parquet"), plan)
	require.Empty(d.t, d.sinter("CALL system.remove_orphan_files('$t')").Rows, "a young file is no orphan")

	needed := d.values(everyFile)
	d.sinter("CREATE TABLE $db.old (file_path text, last_modified timestamp)",
		"INSERT INTO $db.old VALUES ('"+strings.Join(append(needed, orphan), "', '2020-01-01'), ('")+"', '2020-01-01')")
	const remove = "CALL system.remove_orphan_files(table => '$t', file_list_view => '$db.old')"
	d.sinter("ALTER TABLE $t SET TBLPROPERTIES ('sinter.cleanup.trash-days' = '7')", remove)
	require.Empty(d.t, d.existing(orphan))
	d.sinter("CALL system.restore_files('$t')")
	require.NotEmpty(d.t, d.existing(orphan))
	d.sinter("ALTER TABLE $t UNSET TBLPROPERTIES ('sinter.cleanup.trash-days')", remove)
	require.ElementsMatch(d.t, needed, d.existing(append(needed, orphan)...))
}

// Sinter writes, and Spark reads.
func TestWrites(t *testing.T) {
	everywhere(t, func(d *database) {
		d.sinter(
			fmt.Sprintf("CREATE TABLE $t PARTITIONED BY (s) TBLPROPERTIES ('format-version' = '%d') AS SELECT CAST(1 AS signed) AS id, 'a/b c:ü' AS s", d.place.version),
			"INSERT INTO $t VALUES (2, 'two'), (3, 'two'), (4, '..')",
			"ALTER TABLE $t CREATE TAG four",
			"BEGIN; UPDATE $t SET id = 20 WHERE id = 2; DELETE FROM $t WHERE id = 3; COMMIT",
			"ALTER TABLE $t ADD COLUMN n int", "ALTER TABLE $t ADD PARTITION FIELD bucket(2, id)", "ALTER TABLE $t WRITE ORDERED BY id",
			"INSERT INTO $t VALUES (5, 'five', 5)",
		)
		require.Equal(d.t, [][]string{{"1", "a/b c:ü", "NULL"}, {"20", "two", "NULL"}, {"4", "..", "NULL"}, {"5", "five", "5"}}, d.agree(4))

		tagged := d.values("SELECT snapshot_id FROM $t.refs WHERE name = 'four'")[0]
		d.sinter("CALL system.expire_snapshots('$t', TIMESTAMP '2100-01-01 00:00:00')", "CALL system.set_current_snapshot('$t', "+tagged+")")
		require.Equal(d.t, []string{"3", "two", "NULL"}, d.agree(4)[2])

		d.sinter("CREATE OR REPLACE TABLE $t AS SELECT 'new' AS word")
		d.agree(1)
		d.sinter("TRUNCATE TABLE $t")
		d.agree(0)
	})
}

func TestNames(t *testing.T) {
	everywhere(t, func(d *database) {
		require.Contains(d.t, d.values("SHOW DATABASES"), d.name)
		require.Contains(d.t, d.spark("SHOW NAMESPACES IN $cat").Column("namespace"), d.name)
		d.refuses("CREATE DATABASE $db", "^1007")
		d.refuses("SELECT * FROM nowhere.t", "^1049")
		d.refuses("SELECT * FROM $t", "^1146")

		d.sinter("CREATE TABLE $t (id int)", "INSERT INTO $t VALUES (1)")
		d.spark("CREATE TABLE $cat.$db.theirs (id int)")
		d.refuses("CREATE TABLE $db.theirs (id int)", "^1050")
		d.refuses("DROP DATABASE $db", "not empty")
		require.Equal(d.t, []string{"t", "theirs"}, d.values("SHOW TABLES FROM $db"))
		require.Equal(d.t, []string{d.name + ".t", d.name + ".theirs"}, d.values("SELECT table_name FROM sinter.table_health WHERE table_name LIKE '$db.%' ORDER BY 1"))

		if d.isFolder() {
			d.refuses("RENAME TABLE $t TO $db.moved", "Hadoop")
		} else {
			d.refuses("RENAME TABLE $t TO $db.theirs", "^1050")
			newest := d.values("SELECT file FROM $t.metadata_log_entries ORDER BY timestamp DESC LIMIT 1")[0]
			d.sinter("RENAME TABLE $t TO $db.moved")
			require.ElementsMatch(d.t, []string{"moved", "theirs"}, d.spark("SHOW TABLES IN $cat.$db").Column("tableName"))
			d.sinter("DROP TABLE $db.moved", "CALL system.register_table('$t', '"+newest+"')")
		}
		d.agree(1)

		files := d.values(everyFile)
		d.sinter("DROP TABLE $t PURGE", "DROP TABLE $db.theirs PURGE", "CREATE TABLE $t (id int)")
		require.Empty(d.t, d.existing(files...))
		d.agree(0)
		d.sinter("DROP TABLE $t PURGE", "DROP DATABASE $db")
		require.NotContains(d.t, d.values("SHOW DATABASES"), d.name)
	})
}

func (d *database) isFolder() bool { return strings.HasPrefix(d.site.Catalog, "hadoop:") }

// It runs before the parallel tests, since a table that cannot be read stops the others' orphan removal.
func TestBrokenTable(t *testing.T) {
	for _, p := range places {
		t.Run(p.name, func(t *testing.T) {
			d := p.database(t)
			d.sinter("CREATE TABLE $t (id int)", "CREATE TABLE $db.whole (n int)")
			d.sinter("CREATE TABLE $db.torn (id int)")
			torn := d.values("SELECT file FROM $db.torn.metadata_log_entries")[0]
			text := "{"
			if p == restOnS3 {
				text = "" // Java's server tries for 90 s to parse a file, but gives up at once on a missing one.
			}
			d.call("replace_file", peers.Args{"location": torn, "text": text}, &text)
			defer d.call("replace_file", peers.Args{"location": torn, "text": text}, nil)

			// A new server has nothing in its caches.
			fresh, err := peers.StartSinterAt(t.Context(), binary, d.site.Place, "--catalog-name", p.name, "--state", t.TempDir())
			require.NoError(t, err)
			defer func() { require.NoError(t, fresh.Close()) }()
			again := *d
			again.site = &site{d.site.Place, fresh}
			require.Equal(t, []string{"t", "torn", "whole"}, again.values("SHOW TABLES FROM $db"))
			columns := again.sinter("SELECT column_name FROM information_schema.columns WHERE table_schema = '$db' ORDER BY table_name")
			require.Equal(t, [][]string{{"id"}, {"n"}}, columns.Rows)
			require.Contains(t, columns.Message, "torn cannot be read")
			require.Len(t, again.values("SELECT table_name FROM sinter.table_health WHERE table_name LIKE '$db.%'"), 3)
		})
	}
}

// Both engines commit to one table at once, while Sinter compacts it.
func TestRace(t *testing.T) {
	everywhere(t, func(d *database) {
		d.sinter("CREATE TABLE $t (id bigint, part int, s text) TBLPROPERTIES ('commit.retry.num-retries' = '200', 'commit.retry.min-wait-ms' = '5', 'commit.retry.max-wait-ms' = '50')")
		const theirs = 5
		ours := 0
		writing, stop := context.WithCancel(d.t.Context())
		var g errgroup.Group
		g.Go(func() error {
			defer stop()
			for i := range theirs {
				if _, err := d.judge.Query(d.t.Context(), d.expand(insert(i, 1))); err != nil {
					return err
				}
			}
			return nil
		})
		g.Go(func() error {
			for ; writing.Err() == nil; ours++ {
				sql := fmt.Sprintf("INSERT INTO $t VALUES (%d, 0, 'ours'); ALTER TABLE $t COMPACT", theirs+ours)
				if _, err := d.site.Query(d.t.Context(), d.expand(sql)); err != nil {
					return err
				}
			}
			return nil
		})
		require.NoError(d.t, g.Wait())
		rows := d.agree(theirs + ours)
		require.Len(d.t, slices.CompactFunc(rows, slices.Equal), theirs+ours)
	})
}
