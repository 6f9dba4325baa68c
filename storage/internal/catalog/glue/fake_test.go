package glue

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/props"
)

type object = map[string]any

// A reply is an HTTP status and a body.
type reply struct {
	status int
	body   object
}

func failure(status int, code, message string) reply {
	return reply{status, object{"__type": code, "Message": message}}
}

type request struct {
	Name, NextToken, VersionID, CatalogID string
	SkipArchive                           bool
	TableInput                            object
}

// A fake is a Glue with one database, db, that checks versions and lists two tables a page.
type fake struct {
	url string

	mu         sync.Mutex
	tables     map[string]object
	lastUpdate request
	// hooks each stand in for the next call of an operation, which serve carries out.
	hooks map[string][]func(serve func() reply) reply
}

func newFake(t *testing.T) *fake {
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "none"))
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	f := &fake{tables: map[string]object{}, hooks: map[string][]func(func() reply) reply{}}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *fake) next(operation string, hook func(serve func() reply) reply) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hooks[operation] = append(f.hooks[operation], hook)
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in request
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	operation := strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue.")
	hook := func(serve func() reply) reply { return serve() }
	f.mu.Lock()
	if hooks := f.hooks[operation]; len(hooks) > 0 {
		hook = hooks[0]
		f.hooks[operation] = hooks[1:]
	}
	f.mu.Unlock()
	out := hook(func() reply { return f.serve(operation, in) })
	w.WriteHeader(out.status)
	_ = json.NewEncoder(w).Encode(out.body)
}

func (f *fake) serve(operation string, in request) reply {
	f.mu.Lock()
	defer f.mu.Unlock()
	if in.TableInput != nil {
		in.Name = in.TableInput["Name"].(string)
	}
	old := f.tables[in.Name]
	out := object{}
	switch {
	case operation == "GetDatabases":
		out["DatabaseList"] = []object{{"Name": "db"}}
	case operation == "GetTables":
		var page []object
		for _, name := range slices.Sorted(maps.Keys(f.tables)) {
			if name > in.NextToken && len(page) < 2 {
				page = append(page, f.tables[name])
				out["NextToken"] = name
			}
		}
		out["TableList"] = page
	case operation == "CreateTable" && old != nil:
		return failure(400, alreadyExists, "")
	case operation == "CreateTable":
		in.TableInput["VersionId"], f.tables[in.Name] = "1", in.TableInput
	case old == nil:
		return failure(400, notFound, "")
	case operation == "GetTable":
		out["Table"] = old
	case operation == "DeleteTable":
		delete(f.tables, in.Name)
	case in.VersionID != "" && in.VersionID != old["VersionId"]:
		return failure(400, concurrent, "")
	default:
		version, _ := strconv.Atoi(old["VersionId"].(string))
		in.TableInput["VersionId"] = strconv.Itoa(version + 1)
		f.tables[in.Name] = in.TableInput
		f.lastUpdate = in
	}
	return reply{http.StatusOK, out}
}

func (f *fake) open(t *testing.T, more map[string]string) (catalog.Registry, error) {
	all := map[string]string{
		endpointKey: f.url, "client.region": "us-east-1", "glue.access-key-id": "key", "glue.secret-access-key": "hush", "glue.session-token": "shush",
	}
	maps.Copy(all, more)
	return Open(t.Context(), "", props.New(all))
}

var tableT = catalog.Name{Namespace: "db", Table: "t"}

func (f *fake) catalog(t *testing.T, more map[string]string) catalog.Catalog {
	r, err := f.open(t, more)
	require.NoError(t, err)
	return catalog.Over(r, fileio.Local{})
}

func create(t *testing.T, c catalog.Catalog, name catalog.Name) catalog.State {
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "Id", Type: iceberg.PrimitiveTypes.Int64})
	m, err := table.NewMetadata(schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, t.TempDir(), nil)
	require.NoError(t, err)
	require.NoError(t, c.Create(t.Context(), name, m))
	state, err := c.Load(t.Context(), name)
	require.NoError(t, err)
	return state
}

// mark commits a property to the newest version of db.t.
func mark(t *testing.T, c catalog.Catalog, key string) error {
	base, err := c.Load(t.Context(), tableT)
	if err == nil {
		_, err = c.Commit(t.Context(), base, []table.Update{table.NewSetPropertiesUpdate(iceberg.Properties{"mark." + key: ""})})
	}
	return err
}

func marks(t *testing.T, c catalog.Catalog, name catalog.Name) (keys []string) {
	state, err := c.Load(t.Context(), name)
	require.NoError(t, err)
	for _, key := range slices.Sorted(maps.Keys(state.Metadata.Properties())) {
		if key, ok := strings.CutPrefix(key, "mark."); ok {
			keys = append(keys, key)
		}
	}
	return keys
}
