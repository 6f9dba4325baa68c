//go:build interop

package places

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

var theProxy = shared(func(context.Context, string) (*peers.Proxy, error) {
	store, err := theS3()
	if err != nil {
		return nil, err
	}
	return peers.StartProxy(store.Endpoint)
})

// In behindProxy, only Sinter goes through the proxy. It has few retries, so that some statements fail.
var behindProxy = newPlace("proxied_s3", 2, func(_ context.Context, dir string) (peers.Place, error) {
	store, err := theS3()
	if err != nil {
		return peers.Place{}, err
	}
	proxy, err := theProxy()
	if err != nil {
		return peers.Place{}, err
	}
	p := peers.SQLite(filepath.Join(dir, "catalog.db"), store.Place())
	p.Warehouse = "s3a://" + peers.Bucket + "/proxied"
	return p.With(p.Catalog, map[string]string{
		"s3.endpoint": proxy.URL, "s3.multipart.part-size-bytes": "5242880",
		"s3.retry.num-retries": "2", "s3.retry.min-wait-ms": "1", "s3.retry.max-wait-ms": "5",
	}, nil), nil
})

// insist repeats statements until they succeed, as a user would. One that fails must
// have changed no row, or the repeat shows in the end.
func (d *database) insist(statements ...string) (failures int) {
	d.t.Helper()
	for _, sql := range statements {
		for tries := 1; ; tries++ {
			_, err := d.site.Query(d.t.Context(), d.expand(sql))
			if err == nil {
				break
			}
			require.ErrorContains(d.t, err, "keeps failing")
			require.Less(d.t, tries, 30, "%v", err)
			failures++
		}
	}
	return failures
}

// spoiler gives a fault to one request in seven, and to the first at each step of an upload.
// The second upload to be completed is refused until its statement has failed.
func spoiler() func(*http.Request) peers.Fault {
	random := peers.Randomly(rand.New(rand.NewPCG(1, 1)), 1.0/7, peers.Busy, peers.Reset, peers.DropReply, peers.CutBody)
	seen := map[string]bool{}
	var completed []string
	return func(r *http.Request) peers.Fault {
		query := r.URL.Query()
		if r.Method == http.MethodPost && query.Has("uploadId") {
			if !slices.Contains(completed, r.URL.Path) {
				completed = append(completed, r.URL.Path)
			}
			if slices.Index(completed, r.URL.Path) == 1 {
				return peers.Busy
			}
		}
		if step := r.Method + r.URL.String(); (query.Has("uploads") || query.Has("uploadId")) && !seen[step] {
			seen[step] = true
			return peers.DropReply
		}
		return random(r)
	}
}

func TestFaultyStore(t *testing.T) {
	t.Parallel()
	d := behindProxy.database(t)
	store, _ := theS3()    // The place has them,
	proxy, _ := theProxy() // so they have started.
	// 12,000 rows of 512 random bytes are more than one part.
	d.spark(`CREATE TABLE $cat.$db.source AS SELECT id, CAST(id DIV 12000 AS int) AS part,
		unhex(array_join(transform(sequence(1, 8), i -> sha2(concat(id, '/', i), 512)), '')) AS noise FROM range(0, 12300, 1, 1)`)
	proxy.Inject(spoiler())
	defer proxy.Inject(nil)

	failures := d.insist(
		"CREATE TABLE $t (id bigint, part int, noise longblob) PARTITIONED BY (part) TBLPROPERTIES ('format-version' = '2')",
		"INSERT INTO $t SELECT * FROM $db.source WHERE id < 12100",
		"INSERT INTO $t SELECT * FROM $db.source WHERE id >= 12100 AND id < 12200",
		"DELETE FROM $t WHERE id % 100 = 1",
	)
	d.call("delete_keys", peers.Args{"query": "SELECT 7L AS id", "spec": 0, "partition": []int{0}}, nil)
	var orphan string
	d.call("put_file", peers.Args{"name": "data/orphan.parquet"}, &orphan)
	failures += d.insist(
		"ALTER TABLE $t COMPACT 'minor'",
		"UPDATE $t SET id = id + 100000 WHERE id % 1000 = 2",
		"ALTER TABLE $t COMPACT 'major'",
		"INSERT INTO $t SELECT * FROM $db.source WHERE id >= 12200",
		"DELETE FROM $t WHERE id % 100 = 3",
		"ALTER TABLE $t COMPACT 'full'",
		"CALL system.rewrite_data_files('$t', 'sort', 'id DESC', map('rewrite-all', 'true'))",
		"CALL system.rewrite_manifests('$t')",
		"CALL system.expire_snapshots('$t', TIMESTAMP '2100-01-01 00:00:00')",
	)
	// By this list, the files that the table needs are old too.
	proxy.Inject(nil)
	d.sinter("CREATE TABLE $db.old AS SELECT file_path, TIMESTAMP '2020-01-01 00:00:00' AS last_modified FROM (" + everyFile + " UNION SELECT '" + orphan + "') AS f")
	proxy.Inject(spoiler())
	d.insist("ALTER TABLE $t SET TBLPROPERTIES ('sinter.cleanup.trash-days' = '1')")
	// A file that cannot be moved is a warning, and left to the next run.
	for runs := 0; len(d.existing(orphan)) > 0; runs++ {
		require.Less(t, runs, 30)
		d.insist("CALL system.remove_orphan_files(table => '$t', file_list_view => '$db.old')")
	}

	const digest = "SELECT count(*), sum(CAST(xxhash64(id, part, noise) AS decimal(38))) FROM "
	want := d.spark(digest + `(SELECT if(id % 1000 = 2 AND id < 12200, id + 100000, id) AS id, part, noise FROM $cat.$db.source
		WHERE NOT (id % 100 = 1 AND id < 12200 OR id % 100 = 3 OR id = 7))`)
	require.Equal(t, want.Rows, d.spark(digest+"$t").Rows)
	require.Len(t, d.spark("SELECT * FROM $t.snapshots").Rows, 1)

	uploads, err := store.Uploads(t.Context())
	require.NoError(t, err)
	require.NotRegexp(t, "proxied/", fmt.Sprint(uploads))
	faults := map[peers.Fault]int{}
	for _, r := range proxy.Requests() {
		faults[r.Fault]++
	}
	require.Len(t, faults, 5, "a kind of fault never came")
	require.Positive(t, failures)
	t.Logf("%d statements failed; requests by fault: %v", failures, faults)
}

// Java's own provider must arrive at the path that Sinter gave a file.
func TestHashedPaths(t *testing.T) {
	t.Parallel()
	d := sqliteOnDisk.database(t)
	shared := "'write.data.path' = '" + t.TempDir() + "'"
	const flat = "'write.object-storage.partitioned-paths' = 'false'"
	for _, more := range []string{"'a' = 'b'", shared, flat, shared + ", " + flat} {
		d.sinter("CREATE TABLE $t (part text) PARTITIONED BY (part) TBLPROPERTIES ('write.object-storage.enabled' = 'true', "+more+")",
			"INSERT INTO $t VALUES ('é a')")
		ours := d.values("SELECT file_path FROM $t.files")[0]
		name := regexp.MustCompile(`(?:/[01]{8}-|/)([^/]+)$`).FindStringSubmatch(ours)[1]
		if !strings.Contains(more, flat) {
			name = "part=%C3%A9+a/" + name
		}
		var theirs string
		d.call("data_location", peers.Args{"name": name}, &theirs)
		require.Equal(t, theirs, ours, more)
		d.sinter("DROP TABLE $t")
	}
}

// It runs before the parallel tests, and so has the proxy to itself.
func TestOneGetForEachFile(t *testing.T) {
	d := behindProxy.database(t)
	proxy, _ := theProxy() // The place has it, so it has started.
	d.spark(`CREATE TABLE $t TBLPROPERTIES ('write.delete.mode' = 'merge-on-read', 'write.delete.granularity' = 'file')
		AS SELECT id FROM range(0, 400, 1, 20)`, "DELETE FROM $t WHERE id % 10 = 0")
	files := d.values("SELECT file_path FROM $t.files")
	require.Len(t, files, 40)
	for _, sql := range []string{"SELECT sum(id) FROM $t", "ALTER TABLE $t COMPACT 'full'"} {
		proxy.Requests()
		d.sinter(sql)
		var read []string
		for _, r := range proxy.Requests() {
			if location := "s3a:/" + r.URL.Path; slices.Contains(files, location) {
				read = append(read, location)
			}
		}
		require.ElementsMatch(t, files, read, sql)
	}
	d.agree(360)

	// A single object can be imported, though nothing is listed below it.
	file := d.values("SELECT file_path FROM $t.files")[0]
	d.sinter("DROP TABLE $t", "CREATE TABLE $t (id bigint)", "CALL system.add_files('$t', '`parquet`.`"+file+"`')")
	d.agree(360)
	d.refuses("CALL system.add_files('$t', '`parquet`.`"+file+"-not`')", "there is no folder or file")
}

// Java would take these characters for the end of a key. Like the test above, it has the proxy to itself.
func TestNamesThatNoKeyCanHave(t *testing.T) {
	for _, p := range []*place{behindProxy, restOnS3} {
		d := p.database(t)
		d.sinter("CREATE DATABASE `$db#`")
		for _, name := range []string{"$db.`a?b`", "$db.`a#b`", "`$db#`.t"} {
			d.sinter("CREATE TABLE " + name + " AS SELECT 1 AS id")
			d.spark("INSERT INTO $cat." + name + " VALUES (2)")
			require.Equal(t, [][]string{{"3"}}, d.spark("SELECT sum(id) FROM $cat."+name).Rows)
			require.Equal(t, []string{"3"}, d.values("SELECT sum(id) FROM "+name))
		}
		d.sinter("DROP TABLE $db.`a?b` PURGE")
		d.refuses("CREATE TABLE $t (id int) LOCATION 's3://"+peers.Bucket+"/a?b'", "Spark could not read")
	}
}
