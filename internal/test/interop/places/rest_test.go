//go:build interop

package places

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// restOnS3 has a tap between Sinter and the server. Spark goes straight there.
var restOnS3 = newPlace("rest_s3", 3, func(context.Context, string) (peers.Place, error) {
	server, err := theREST()
	if err != nil {
		return peers.Place{}, err
	}
	tap, err := theTap()
	if err != nil {
		return peers.Place{}, err
	}
	return server.Place().With(tap.URL, map[string]string{"rest-page-size": "50"}, nil), nil
})

var theREST = shared(func(ctx context.Context, dir string) (*peers.REST, error) {
	store, err := theS3()
	if err != nil {
		return nil, err
	}
	return peers.StartREST(ctx, dir, store.Place())
})

// A tap passes requests on, but for the commits that a test is waiting for.
type tap struct {
	*httptest.Server
	proxy *httputil.ReverseProxy
	hooks sync.Map // a table's path to its hook
}

// A hook answers a commit. It may have the server do so, as often as it likes.
type hook func(w http.ResponseWriter, forward func(http.ResponseWriter))

var theTap = shared(func(context.Context, string) (*tap, error) {
	server, err := theREST()
	if err != nil {
		return nil, err
	}
	target, err := url.Parse(server.URL)
	t := &tap{proxy: httputil.NewSingleHostReverseProxy(target)}
	t.Server = httptest.NewServer(t)
	return t, err
})

func (t *tap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h, ok := t.hooks.Load(r.URL.Path)
	if !ok || r.Method != http.MethodPost {
		t.proxy.ServeHTTP(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body) // The server refuses half a request.
	h.(hook)(w, func(w http.ResponseWriter) {
		again := r.Clone(context.WithoutCancel(r.Context()))
		again.Body = io.NopCloser(bytes.NewReader(body))
		t.proxy.ServeHTTP(w, again)
	})
}

func (t *tap) Close() error {
	t.Server.Close()
	return nil
}

func onREST(t *testing.T) *database {
	t.Parallel()
	return restOnS3.database(t)
}

// tapped runs a step in which h answers the first n commits to $t, and returns how many came.
func (d *database) tapped(n int64, h hook, step func()) int64 {
	d.t.Helper()
	tap, err := theTap()
	require.NoError(d.t, err)
	var commits atomic.Int64
	table := "/v1/namespaces/" + d.name + "/tables/t"
	tap.hooks.Store(table, hook(func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		if commits.Add(1) <= n {
			h(w, forward)
		} else {
			forward(w)
		}
	}))
	defer tap.hooks.Delete(table)
	step()
	return commits.Load()
}

// overtaken runs a statement in Sinter, and others in Spark between its last look at the table and its commit.
func (d *database) overtaken(ours string, theirs ...string) (answer peers.Answer, commits int64) {
	d.t.Helper()
	commits = d.tapped(1, d.first(theirs...), func() { answer = d.sinter(ours) })
	return answer, commits
}

func (d *database) first(statements ...string) hook {
	return func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		for _, sql := range statements {
			_, err := d.judge.Query(d.t.Context(), d.expand(sql))
			assert.NoError(d.t, err)
		}
		forward(w)
	}
}

// Ways in which an answer goes wrong.
var (
	replyLost = func(_ http.ResponseWriter, forward func(http.ResponseWriter)) {
		forward(httptest.NewRecorder())
		panic(http.ErrAbortHandler)
	}
	failsAfter = func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		forward(httptest.NewRecorder())
		w.WriteHeader(http.StatusGatewayTimeout)
	}
	failsBefore = func(w http.ResponseWriter, _ func(http.ResponseWriter)) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	repeated = func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		forward(httptest.NewRecorder())
		forward(w)
	}
)

func TestRESTCommitLandsOnce(t *testing.T) {
	d := onREST(t)
	rows := 0
	for _, fault := range []struct {
		hook  hook
		sends int64
	}{{replyLost, 1}, {failsAfter, 1}, {repeated, 1}, {failsBefore, 2}} {
		if fault.sends == 1 {
			d.sinter("DROP TABLE IF EXISTS $t")
			d.tapped(1, fault.hook, func() { d.sinter("CREATE TABLE $t AS SELECT 1 AS id") })
			rows = 1
		}
		for _, sql := range []string{"INSERT INTO $t VALUES (2)", "ALTER TABLE $t COMPACT"} {
			require.Equal(t, fault.sends, d.tapped(1, fault.hook, func() { d.sinter(sql) }), sql)
		}
		rows++
		d.agree(rows)
	}

	// These add no snapshot, and are known by their effects.
	d.tapped(1, replyLost, func() { d.sinter("ALTER TABLE $t ADD COLUMN n int") })
	d.tapped(1, failsAfter, d.expire)
	require.Equal(t, []string{"id", "n"}, d.spark("SELECT * FROM $t").Columns)
	require.EqualValues(t, 1, d.tapped(1, failsBefore, func() { d.refuses("ALTER TABLE $t DROP COLUMN n", "may or may not have happened") }))
}

// The server gets the commit only after Sinter has given up on it.
func TestRESTLateCommitFindsItsFiles(t *testing.T) {
	d := onREST(t)
	d.sinter("CREATE TABLE $t AS SELECT 1 AS id", "INSERT INTO $t VALUES (2)")
	held := make(chan func(http.ResponseWriter), 100)
	d.tapped(100, func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		held <- forward
		w.WriteHeader(http.StatusBadGateway)
	}, func() { d.refuses("ALTER TABLE $t COMPACT", "may or may not have happened, so no file was deleted") })

	var codes []int
	for len(held) > 0 {
		answer := httptest.NewRecorder()
		(<-held)(answer)
		codes = append(codes, answer.Code)
	}
	require.Equal(t, []int{200, 409, 409, 409}, codes)
	require.Len(t, d.spark("SELECT * FROM $t.files").Rows, 1)
	d.agree(2)
}

func TestRESTExpiryDeletesNothingAfterARace(t *testing.T) {
	const expire = "CALL system.expire_snapshots('$t', TIMESTAMP '2100-01-01 00:00:00')"
	for name, race := range map[string]struct {
		theirs []string
		why    string
	}{
		"tag":       {[]string{"ALTER TABLE $t CREATE TAG audit AS OF VERSION $old", "ALTER TABLE $t SET TBLPROPERTIES ('a' = 'b')"}, `dropped the tag "audit"`},
		"branch":    {[]string{"ALTER TABLE $t CREATE BRANCH b AS OF VERSION $old", "INSERT INTO $t.branch_b VALUES (3)"}, `deleted no file`},
		"gc":        {[]string{"ALTER TABLE $t SET TBLPROPERTIES ('gc.enabled' = 'false')"}, "gc.enabled = false"},
		"no matter": {[]string{"ALTER TABLE $t CREATE TAG newest"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			d := onREST(t)
			d.sinter("CREATE TABLE $t AS SELECT 1 AS id")
			old := d.values("SELECT snapshot_id FROM $t.snapshots")[0]
			d.sinter("INSERT INTO $t VALUES (2)", "ALTER TABLE $t COMPACT")
			before := d.values(everyFile)
			theirs := slices.Clone(race.theirs)
			theirs[0] = strings.ReplaceAll(theirs[0], "$old", old)

			answer, commits := d.overtaken(expire, theirs...)
			require.EqualValues(t, 1, commits, "the protocol cannot assert that a ref is not there")
			d.agree(2)
			if race.why == "" {
				require.ElementsMatch(t, d.values(everyFile), d.existing(before...))
				return
			}
			require.Contains(t, answer.Message, race.why)
			require.ElementsMatch(t, before, d.existing(before...))
			if name == "branch" {
				require.Equal(t, [][]string{{"1"}, {"3"}}, d.spark("SELECT * FROM $t.branch_b ORDER BY id").Rows)
			}
		})
	}
}

// No requirement covers a new branch or a staged snapshot, but they take sequence numbers and row ids.
func TestRESTCommitToAnotherBranch(t *testing.T) {
	d := onREST(t)
	d.sinter("CREATE TABLE $t TBLPROPERTIES ('format-version' = '3') AS SELECT 1 AS id")
	_, commits := d.overtaken("INSERT INTO $t VALUES (2)", "ALTER TABLE $t CREATE BRANCH b", "INSERT INTO $t.branch_b VALUES (10), (11)")
	require.EqualValues(t, 2, commits)
	_, commits = d.overtaken("ALTER TABLE $t COMPACT", "INSERT INTO $t.branch_b VALUES (12)")
	require.EqualValues(t, 2, commits)
	d.agree(2)

	numbers := d.spark("SELECT count(*), count(DISTINCT _row_id) FROM (SELECT id, _row_id FROM $t UNION SELECT id, _row_id FROM $t.branch_b)")
	require.Equal(t, [][]string{{"5", "5"}}, numbers.Rows)
}

// Java answers 400, not 409, to a snapshot that lacks what the new format needs.
func TestRESTCommitRacesAnUpgrade(t *testing.T) {
	d := onREST(t)
	d.sinter("CREATE TABLE $t AS SELECT 1 AS id")
	_, commits := d.overtaken("INSERT INTO $t VALUES (2)", "ALTER TABLE $t SET TBLPROPERTIES ('format-version' = '3')")
	require.EqualValues(t, 2, commits)
	require.Equal(t, [][]string{{"2"}}, d.spark("SELECT count(DISTINCT _row_id) FROM $t").Rows)
}

func TestRESTPickRacesAnExpiry(t *testing.T) {
	d := onREST(t)
	d.sinter("CREATE TABLE $t AS SELECT 1 AS id", "ALTER TABLE $t CREATE BRANCH b", "INSERT INTO $t.branch_b VALUES (2)", "INSERT INTO $t.branch_b VALUES (3)")
	ids := d.values("SELECT snapshot_id FROM $t.snapshots ORDER BY committed_at")
	d.sinter("ALTER TABLE $t DROP BRANCH b", "INSERT INTO $t VALUES (4)", "CALL system.cherrypick_snapshot('$t', "+ids[1]+")")
	require.Equal(t, []string{"main"}, d.spark("SELECT name FROM $t.refs").Column("name"))

	expire := fmt.Sprintf("CALL $cat.system.expire_snapshots(table => '$db.t', snapshot_ids => array(%sL))", ids[2])
	d.tapped(1, d.first(expire), func() { d.refuses("CALL system.cherrypick_snapshot('$t', "+ids[2]+")", "no snapshot") })
	d.agree(3)
}

func TestRESTDefinitions(t *testing.T) {
	d := onREST(t)
	d.sinter(
		"CREATE TABLE $t (id int, x double DEFAULT 0, s struct<y: float>) TBLPROPERTIES ('format-version' = '3')", "INSERT INTO $t (id) VALUES (1)",
		"ALTER TABLE $t ADD COLUMN z float DEFAULT 2",
		// Each of these pairs comes back to a schema, spec or order that the table has had.
		"ALTER TABLE $t ADD COLUMN gone int", "ALTER TABLE $t DROP COLUMN gone",
		"ALTER TABLE $t ADD PARTITION FIELD id", "ALTER TABLE $t DROP PARTITION FIELD id",
		"ALTER TABLE $t WRITE ORDERED BY id", "ALTER TABLE $t WRITE UNORDERED",
		"ALTER TABLE $t SET TBLPROPERTIES ('a' = 'b')", "ALTER TABLE $t UNSET TBLPROPERTIES ('a')", "ALTER TABLE $t DROP COLUMN s",
	)
	d.spark("INSERT INTO $t (id) VALUES (2)")
	require.Equal(t, [][]string{{"1", "0.0", "2.0"}, {"2", "0.0", "2.0"}}, d.rows())
	d.sinter("CALL system.expire_snapshots(table => '$t', older_than => TIMESTAMP '2100-01-01 00:00:00', clean_expired_metadata => true)",
		"CREATE OR REPLACE TABLE $t PARTITIONED BY (id) AS SELECT id, x FROM $t")
	require.Equal(t, [][]string{{"1", "0.0"}, {"2", "0.0"}}, d.rows())

	d.sinter("CREATE TABLE $db.v1 PARTITIONED BY (id) TBLPROPERTIES ('format-version' = '1') AS SELECT 1 AS id")
	require.Equal(t, [][]string{{"format-version", "1"}}, d.spark("SHOW TBLPROPERTIES $cat.$db.v1 ('format-version')").Rows)
}

func TestRESTNames(t *testing.T) {
	d := onREST(t)
	d.sinter("CREATE DATABASE `$db.a b+ü`", "CREATE TABLE `$db.a b+ü`.`c+d e` AS SELECT 1 AS id", "ALTER DATABASE $db SET DBPROPERTIES ('owner2' = 'me')")
	require.Contains(t, d.values("SHOW DATABASES"), d.name+".a b+ü")
	require.Equal(t, [][]string{{"1"}}, d.spark("SELECT * FROM $cat.$db.`a b+ü`.`c+d e`").Rows)
	require.Contains(t, fmt.Sprint(d.spark("DESCRIBE NAMESPACE EXTENDED $cat.$db").Rows), "(owner2,me)")

	d.sinter("CREATE TABLE $t AS SELECT 1 AS id", "RENAME TABLE $t TO $db.old", "CREATE TABLE $t AS SELECT 2 AS id")
	dir := func(table string) string { return path.Dir(d.values("SELECT file_path FROM " + table + ".files")[0]) }
	require.NotEqual(t, dir("$db.old"), dir("$t"), "a new table must not move in with a renamed one")
	d.refuses("RENAME TABLE $t TO $db.x, $db.old TO $t", "cannot rename several")
	d.agree(1)
}

// Sinter's own keys are wrong, so every file must be reached with those that come with the table.
func TestRESTVendedCredentials(t *testing.T) {
	d := onREST(t)
	tap, err := theTap()
	require.NoError(t, err)
	keys := d.site.Properties
	vending := *tap.proxy
	vending.ModifyResponse = func(r *http.Response) error {
		body, err := io.ReadAll(r.Body)
		var reply map[string]json.RawMessage
		if json.Unmarshal(body, &reply) == nil && reply["metadata"] != nil {
			reply["storage-credentials"] = fmt.Appendf(nil, `[{"prefix": "s3://", "config": {"s3.access-key-id": %q, "s3.secret-access-key": %q, "s3.session-token-expires-at-ms": "%d"}}]`,
				keys["s3.access-key-id"], keys["s3.secret-access-key"], time.Now().Add(2*time.Second).UnixMilli())
			body, err = json.Marshal(reply)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.ContentLength = -1
		r.Header.Del("Content-Length")
		return err
	}
	server := httptest.NewServer(&vending)
	t.Cleanup(server.Close)
	d = d.through(server.URL, map[string]string{"s3.secret-access-key": "wrong"})

	d.sinter("CREATE TABLE $t AS SELECT 1 AS id", "INSERT INTO $t VALUES (2), (3)", "DELETE FROM $t WHERE id = 2", "ALTER TABLE $t COMPACT")
	d.expire()
	d.removeOrphans()
	d.agree(2)
}
