package rest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

func TestConfiguration(t *testing.T) {
	f := newFake(t)
	f.on("GET /v1/config", func(r *http.Request) (int, any) {
		return 200, object{
			"defaults":  strs{"rest-page-size": "7", "namespace-separator": "%2D", "header.A": "default", "header.B": "default"},
			"overrides": strs{"prefix": "catalogs/" + r.FormValue("warehouse"), "uri": f.URL + "/there/"},
			"endpoints": []string{listTables},
		}
	})
	f.on("/there/", func(r *http.Request) (int, any) {
		return 200, tableList(r.RequestURI + " " + r.Header.Get("A") + " " + r.Header.Get("B"))
	})
	c := f.open(strs{"prefix": "mine", "rest-page-size": "9", "header.A": "mine"})
	got, err := c.Tables(t.Context(), "a/b.c d+")
	require.NoError(t, err)
	require.Equal(t, []string{"/there/v1/catalogs/lake/namespaces/a%2Fb%2Dc%20d%2B/tables?pageSize=9&pageToken= mine default"}, got)
	require.ErrorIs(t, c.CreateNamespace(t.Context(), "db"), fault.ErrUnsupported)
}

func TestNamesCannotLeaveTheirPlaceInAPath(t *testing.T) {
	f := newFake(t)
	f.on("/v1/namespaces/", func(r *http.Request) (int, any) {
		t.Errorf("got %s %s", r.Method, r.RequestURI)
		return 204, nil
	})
	c := f.open(nil)
	require.ErrorIs(t, c.Drop(t.Context(), catalog.Name{Namespace: "db", Table: ".."}), fault.ErrNoTable)
	require.ErrorIs(t, c.Drop(t.Context(), catalog.Name{Namespace: "", Table: "t"}), fault.ErrNoNamespace)
}

func TestPagesAndNesting(t *testing.T) {
	f := newFake(t)
	children := map[string][]namespace{"": {{"a"}, {"v1.0"}, {"z"}}, "a": {{"a", "b"}, {"a", "c"}}, "a\x1fb": {{"a", "b", "d"}}}
	f.on("/v1/namespaces", func(r *http.Request) (int, any) {
		list := children[r.FormValue("parent")]
		switch r.FormValue("parent") {
		case "z":
			return refusal(400, "BadRequestException", "no nesting here")
		case "v1.0": // The parent is ignored.
			list = children[""]
		}
		at, _ := strconv.Atoi(r.FormValue("pageToken"))
		if at == len(list) {
			return 200, object{"namespaces": []namespace{}, "next-page-token": nil}
		}
		return 200, object{"namespaces": list[at : at+1], "next-page-token": strconv.Itoa(at + 1)}
	})
	f.on("/v1/namespaces/{ns}/tables", func(r *http.Request) (int, any) { return 200, tableList(r.PathValue("ns")) })
	f.on("/v1/namespaces/loop/tables", func(*http.Request) (int, any) { return 200, object{"next-page-token": "again"} })
	c := f.open(nil)

	for name, want := range map[string]string{"v1.0": "v1.0", "a.b.d": "a\x1fb\x1fd"} {
		got, err := c.Tables(t.Context(), name)
		require.NoError(t, err)
		require.Equal(t, []string{want}, got)
	}
	names, err := c.Namespaces(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"a", "a.b", "a.b.d", "a.c", "v1.0", "z"}, names)
	_, err = c.Tables(t.Context(), "loop")
	require.ErrorContains(t, err, "no end")
}

// A crowd is a database of many tables, and some that fail with the status that they are named for.
type crowd struct {
	loads, conditional, running, most atomic.Int64
}

func (f *fake) crowd(n int, failing ...string) *crowd {
	c := &crowd{}
	names := failing
	for i := range n {
		names = append(names, fmt.Sprint("t", i))
	}
	f.on("/v1/namespaces", func(*http.Request) (int, any) { return 200, object{"namespaces": []namespace{{"db"}}} })
	f.on("/v1/namespaces/db/tables", func(*http.Request) (int, any) { return 200, tableList(names...) })
	f.on("/v1/namespaces/db/tables/{t}", func(r *http.Request) (int, any) {
		c.loads.Add(1)
		if now := c.running.Add(1); now > c.most.Load() {
			c.most.Store(now)
		}
		defer c.running.Add(-1)
		if r.Header.Get("If-None-Match") != "" {
			c.conditional.Add(1)
		}
		switch name := r.PathValue("t"); name {
		case "403":
			return refusal(403, "ForbiddenException", "not yours")
		case "404":
			return refusal(404, "NotFoundException", "no metadata file")
		case "dropped":
			return refusal(404, "NoSuchTableException", "no table")
		case "twin":
			return 200, tableAt("/lake/t0")
		default:
			return 200, tableAt("/lake/" + name)
		}
	})
	return c
}

func TestVersionsOutliveBrokenTables(t *testing.T) {
	f := newFake(t)
	crowd := f.crowd(500, "403", "404", "dropped")
	c := f.open(nil)
	first, err := c.Versions(t.Context(), "db")
	require.NoError(t, err)
	second, err := c.Versions(t.Context(), "db")
	require.NoError(t, err)

	require.Len(t, second, 502)
	for name, version := range second {
		require.Equal(t, strings.HasPrefix(name, "t"), version == first[name], name)
	}
	state, err := c.Load(t.Context(), catalog.Name{Namespace: "db", Table: "t7"})
	require.NoError(t, err)
	require.Equal(t, state.Version(), second["t7"])
	require.EqualValues(t, 500, crowd.conditional.Load())
	require.LessOrEqual(t, crowd.most.Load(), int64(catalog.Parallel))
}

func TestGuardsRefuseWhatTheyCannotSee(t *testing.T) {
	for _, test := range []struct {
		failing, skip string
		refused       bool
	}{{"403", "false", true}, {"403", "true", false}, {"404", "true", true}, {"dropped", "false", false}} {
		f := newFake(t)
		f.crowd(40, test.failing)
		c := f.open(strs{skipForbiddenKey: test.skip})
		_, err := c.Aliases(t.Context(), stateAt(t, "t0", "/lake/t0"))
		require.Equal(t, test.refused, err != nil, "%v: %v", test, err)

		loaded := 0
		refused := false
		for state, err := range c.Others(t.Context(), catalog.Name{Namespace: "db", Table: "t0"}) {
			if err != nil {
				require.Empty(t, state.Location, "with one, callers would take the table for harmless")
				refused = true
			} else {
				loaded++
			}
		}
		require.Equal(t, test.refused, refused, test)
		require.Equal(t, 39, loaded)
	}
}

// stateAt returns a table whose id no table of a fake has.
func stateAt(t *testing.T, name, location string) catalog.State {
	m, err := table.NewMetadata(iceberg.NewSchema(0), iceberg.UnpartitionedSpec, table.UnsortedSortOrder, location, nil)
	require.NoError(t, err)
	return catalog.State{Name: catalog.Name{Namespace: "db", Table: name}, Location: location + "/metadata/00001-b.metadata.json", Metadata: m}
}

func TestAliasesLoadAgainOnlyTablesThatShareADirectory(t *testing.T) {
	f := newFake(t)
	crowd := f.crowd(40, "twin")
	c := f.open(nil)
	for _, want := range []int64{40, 1} {
		aliases, err := c.Aliases(t.Context(), stateAt(t, "t0", "/lake/t0"))
		require.NoError(t, err)
		require.Equal(t, []string{"/lake/t0/metadata/00000-a.metadata.json"}, aliases)
		require.Equal(t, want, crowd.loads.Swap(0))
	}
}

func TestAliasesHaveTheSameID(t *testing.T) {
	f := newFake(t)
	f.crowd(3) // They all have one id.
	c := f.open(nil)
	own, err := c.Load(t.Context(), catalog.Name{Namespace: "db", Table: "t0"})
	require.NoError(t, err)
	aliases, err := c.Aliases(t.Context(), own)
	require.NoError(t, err)
	require.Len(t, aliases, 2)
}

func TestOutcomesOfACommit(t *testing.T) {
	for _, test := range []struct {
		statuses []int // of each request, all of which must come
		want     error
	}{
		{[]int{409}, catalog.ErrStale},
		{[]int{400}, fault.ErrInvalid},
		{[]int{429, 409}, catalog.ErrStale},
		{[]int{500}, fault.ErrUnknownOutcome},
		{[]int{408}, fault.ErrUnknownOutcome},
		{[]int{200}, fault.ErrUnknownOutcome}, // with a body that is no table
	} {
		f := newFake(t)
		var sent atomic.Int64
		f.on("GET /v1/namespaces/db/tables/t", func(*http.Request) (int, any) { return 200, tableAt("/lake/t") })
		f.on("POST /v1/namespaces/db/tables/t", func(r *http.Request) (int, any) {
			body, _ := io.ReadAll(r.Body)
			assert.JSONEq(t, `{"identifier": {"namespace": ["db"], "name": "t"}, "updates": [{"action": "set-properties", "updates": {"a": "b"}}], "requirements": [
				{"type": "assert-table-uuid", "uuid": "0b0e9c5c-53a4-4c43-8d5e-0d6d1f3f6a11"},
				{"type": "assert-current-schema-id", "current-schema-id": 0}, {"type": "assert-last-assigned-field-id", "last-assigned-field-id": 1},
				{"type": "assert-default-spec-id", "default-spec-id": 0}, {"type": "assert-default-sort-order-id", "default-sort-order-id": 0},
				{"type": "assert-last-assigned-partition-id", "last-assigned-partition-id": 999},
				{"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": null}]}`, string(body))
			return test.statuses[sent.Add(1)-1], "<html>"
		})
		c := f.open(nil)
		base, err := c.Load(t.Context(), dbT)
		require.NoError(t, err)
		_, err = c.Commit(t.Context(), base, []table.Update{table.NewRemovePropertiesUpdate(nil), table.NewSetPropertiesUpdate(strs{"a": "b"})})
		require.ErrorIs(t, err, test.want, test.statuses)
		require.Len(t, test.statuses, int(sent.Load()))
	}
}

// The refusal may be of a proxy's second try, so without a look the snapshot must not be written again.
func TestRefusedSnapshotIsInDoubtUntilSeen(t *testing.T) {
	f := newFake(t)
	var refused atomic.Bool
	f.on("/v1/namespaces/db/tables/t", func(r *http.Request) (int, any) {
		if r.Method == http.MethodPost {
			refused.Store(true)
			return refusal(409, "CommitFailedException", "main has moved")
		} else if refused.Load() {
			return 500, nil
		}
		return 200, tableAt("/lake/t")
	})
	c := f.open(nil)
	base, err := c.Load(t.Context(), dbT)
	require.NoError(t, err)
	_, err = c.Commit(t.Context(), base, []table.Update{table.NewAddSnapshotUpdate(&table.Snapshot{SnapshotID: 1, SequenceNumber: 1, TimestampMs: 2, ManifestList: "/l"})})
	require.ErrorIs(t, err, fault.ErrUnknownOutcome)
	require.NotErrorIs(t, err, catalog.ErrStale)
}

func TestServerWithoutStaging(t *testing.T) {
	f := newFake(t)
	f.on("POST /v1/namespaces/db/tables", func(r *http.Request) (int, any) {
		var body object
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&body))
		if body["stage-create"] == true {
			return refusal(400, "BadRequestException", "Stage create is not supported")
		}
		return 200, tableAt("/lake/t")
	})
	c := f.open(nil).(catalog.Server)
	m, err := parseMetadata(tableAt(catalog.Anywhere)["metadata"].(json.RawMessage))
	require.NoError(t, err)
	_, err = c.Stage(t.Context(), dbT, m)
	require.ErrorIs(t, err, catalog.ErrNoStaging)
	require.NoError(t, c.Create(t.Context(), dbT, m))
}

func TestWaysOfAccessThatAreRefused(t *testing.T) {
	for _, test := range []struct {
		server, user strs
		want         string
	}{
		{strs{remoteSigningKey: "true"}, nil, "remote signing"},
		{strs{remoteSigningKey: "true"}, strs{remoteSigningKey: "false"}, ""},
		{strs{remoteSigningKey: "true", "s3.access-key-id": "a", "s3.secret-access-key": "b"}, nil, ""},
		{strs{"scan-planning-mode": "server"}, nil, "scan planning"},
	} {
		f := newFake(t)
		reply := tableAt("s3://lake/t")
		reply["config"] = test.server
		f.on("/v1/namespaces/db/tables/t", func(*http.Request) (int, any) { return 200, reply })
		_, err := f.open(test.user).Load(t.Context(), dbT)
		if test.want == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, test.want)
		}
	}
}

func TestVendedCredentialsExpireDuringAJob(t *testing.T) {
	for _, way := range []string{"config", "storage-credentials", "endpoint"} {
		f := newFake(t)
		var valid atomic.Int64
		keys := func() strs {
			return strs{"s3.access-key-id": "id", "s3.secret-access-key": "key", "s3.session-token": fmt.Sprint("session", valid.Load())}
		}
		credentials := func() any { return []object{{"prefix": "s3://lake/t", "config": keys()}} }
		f.config["overrides"] = strs{"s3.endpoint": f.URL, "s3.path-style-access": "true", "client.region": "here"}
		if way == "endpoint" {
			f.config["endpoints"] = []string{loadTable, loadCredentials}
			f.on("/v1/namespaces/db/tables/t/credentials", func(*http.Request) (int, any) { return 200, object{"storage-credentials": credentials()} })
		}
		f.on("/v1/namespaces/db/tables/t", func(r *http.Request) (int, any) {
			assert.Equal(t, "vended-credentials", r.Header.Get(delegationHeader))
			assert.False(t, way == "endpoint" && valid.Load() > 0, "the table was loaded again")
			reply := tableAt("s3://lake/t")
			if way == "config" {
				reply["config"] = keys()
			} else {
				reply["storage-credentials"] = credentials()
			}
			return 200, reply
		})
		f.on("/lake/t/", func(r *http.Request) (int, any) {
			_, _ = io.Copy(io.Discard, r.Body)
			if r.Header.Get("X-Amz-Security-Token") != keys()["s3.session-token"] {
				return 400, "<Error><Code>ExpiredToken</Code></Error>"
			}
			return 200, "rows" // A write that gets no ETag is read back.
		})
		state, err := f.open(nil).Load(t.Context(), dbT)
		require.NoError(t, err)
		for i := range 3 {
			require.NoError(t, fileio.WriteFile(t.Context(), state.Files, fmt.Sprint("s3://lake/t/data/", i), []byte("rows")), way)
			valid.Add(1)
		}
	}
}
