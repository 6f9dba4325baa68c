//go:build interop

package places

// What the tests of Glue and of the Hive Metastore share.

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/test/peers"
)

const everyType = `(id bigint NOT NULL COMMENT 'the key', n int, f float, x double, b boolean, price decimal(9, 2), s string, raw binary, day date,
	at timestamp, wall timestamp_ntz, tags array<string>, m map<string, bigint>, point struct<x: int, y: array<date>>, gone int)`

// through returns the database as a new Sinter sees it that has another URI, or more properties.
func (d *database) through(uri string, properties map[string]string) *database {
	d.t.Helper()
	place := d.site.With(uri, properties, nil)
	server, err := peers.StartSinterAt(d.t.Context(), binary, place, "--catalog-name", d.catalog, "--state", d.t.TempDir())
	require.NoError(d.t, err)
	d.t.Cleanup(func() { require.NoError(d.t, server.Close()) })
	other := *d
	other.site = &site{place, server}
	return &other
}

const patient = "'commit.retry.num-retries' = '200', 'commit.retry.min-wait-ms' = '5', 'commit.retry.max-wait-ms' = '50'"

// race has Spark insert some rows into $t while Sinter inserts and compacts. Then
// the table must have every row once, but for those of which Sinter was unsure.
func (d *database) race(theirs, leastOurs int) (unsure int) {
	d.t.Helper()
	var want, maybe []string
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
	for id := theirs; writing.Err() == nil || id < theirs+leastOurs; id++ {
		if _, err := d.site.Query(d.t.Context(), d.expand(fmt.Sprintf("INSERT INTO $t VALUES (%d, 0, 'ours')", id))); err != nil {
			require.ErrorContains(d.t, err, "may or may not")
			maybe = append(maybe, fmt.Sprint(id))
		} else {
			want = append(want, fmt.Sprint(id))
		}
		if _, err := d.site.Query(d.t.Context(), d.expand("ALTER TABLE $t COMPACT")); err != nil {
			require.ErrorContains(d.t, err, "may or may not")
		}
	}
	require.NoError(d.t, g.Wait())
	for i := range theirs {
		want = append(want, fmt.Sprint(i))
	}
	got := d.spark("SELECT id FROM $t").Column("id")
	for _, id := range maybe {
		if slices.Contains(got, id) {
			want = append(want, id)
		}
	}
	require.ElementsMatch(d.t, want, got)
	require.Equal(d.t, []string{"ok"}, d.values("CALL system.check_table('$t', true)"))
	return len(maybe)
}

// otherFormats has create enter a table that is not Iceberg's, in the folder of one that is.
func (d *database) otherFormats(create func(name, dir string)) {
	d.sinter("CREATE TABLE $t (id int)", "INSERT INTO $t VALUES (1)")
	file := d.values("SELECT file_path FROM $t.files")[0]
	create("plain", strings.TrimSuffix(file, "/"+filepath.Base(file)))

	require.Equal(d.t, []string{"t"}, d.values("SHOW TABLES FROM $db"))
	d.refuses("SELECT * FROM $db.plain", "^1146")
	d.refuses("DROP TABLE $db.plain", "not an Iceberg table")
	d.refuses("CREATE TABLE $db.plain (id int)", "^1050")
	d.refuses("RENAME TABLE $t TO $db.plain", "^1050")
	d.refuses("CALL system.remove_orphan_files('$t')", "where table .*plain keeps files")
	d.refuses("DROP TABLE $t PURGE", "plain also uses")

	d.refuses("CREATE TABLE $db.Upper (id int)", "lower case")
	d.refuses("CREATE DATABASE Upper", "lower case")
	d.refuses("RENAME TABLE $t TO $db.a, $db.a TO $db.b", "one by one")
	d.sinter("RENAME TABLE $t TO $db.moved", "RENAME TABLE $db.moved TO $t")
	d.agree(1)

	d.sinter("DROP TABLE $t")
	d.refuses("DROP DATABASE $db", "not empty|still holds")
}
