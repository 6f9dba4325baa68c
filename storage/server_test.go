package storage_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/storage"
)

type object = map[string]any

// A server is a REST catalog with room for one table, db.t. It cannot stage that, and checks no requirement.
type server struct {
	*testkit.World
	t *testing.T

	mu       sync.Mutex
	location string // of a new table that asks for none
	metadata table.Metadata
	file     string
	versions int
	purged   bool
	outdated bool // every commit is refused
	url      string
	config   object
}

func newServer(t *testing.T, properties map[string]string) *server {
	s := &server{World: &testkit.World{T: t, Dir: t.TempDir()}, t: t}
	mux := http.NewServeMux()
	for pattern, h := range map[string]func(*http.Request) (int, any){
		"GET /v1/":                          s.describe,
		"POST /v1/namespaces/db/tables":     s.create,
		"GET /v1/namespaces/db/tables/t":    s.load,
		"POST /v1/namespaces/db/tables/t":   s.update,
		"DELETE /v1/namespaces/db/tables/t": s.drop,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			status, body := h(r)
			w.WriteHeader(status)
			assert.NoError(t, json.NewEncoder(w).Encode(body))
		})
	}
	listener := httptest.NewServer(mux)
	t.Cleanup(listener.Close)
	s.url = listener.URL
	c, err := storage.Open(t.Context(), storage.Config{Catalog: listener.URL, Properties: properties})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	s.Catalog = c
	s.Rival = c
	return s
}

// describe serves as the configuration, the database's properties and both lists.
func (s *server) describe(*http.Request) (int, any) {
	reply := object{"namespaces": [][]string{{"db"}}}
	maps.Copy(reply, s.config)
	if s.metadata != nil {
		reply["identifiers"] = []object{{"name": "t"}}
	}
	return http.StatusOK, reply
}

func (s *server) load(*http.Request) (int, any) {
	return http.StatusOK, object{"metadata-location": s.file, "metadata": s.metadata}
}

func (s *server) create(r *http.Request) (int, any) {
	var body struct {
		Stage      bool `json:"stage-create"`
		Location   string
		Schema     *iceberg.Schema
		Properties map[string]string
	}
	assert.NoError(s.t, json.NewDecoder(r.Body).Decode(&body))
	if body.Stage {
		return http.StatusBadRequest, object{"message": "Stage-create is not supported"}
	}
	s.keep(table.NewMetadata(body.Schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, cmp.Or(body.Location, s.location, s.Dir), body.Properties))
	return s.load(r)
}

func (s *server) update(r *http.Request) (int, any) {
	if s.outdated {
		return http.StatusConflict, nil
	}
	var body struct{ Updates table.Updates }
	assert.NoError(s.t, json.NewDecoder(r.Body).Decode(&body))
	s.keep(table.UpdateTableMetadata(s.metadata, body.Updates, s.file))
	return s.load(r)
}

func (s *server) drop(r *http.Request) (int, any) {
	s.metadata = nil
	s.purged = r.FormValue("purgeRequested") == "true"
	return http.StatusOK, nil
}

func (s *server) keep(m table.Metadata, err error) {
	if !assert.NoError(s.t, err) {
		return
	}
	s.versions++
	s.metadata = m
	s.file = fmt.Sprintf("%s/%05d-a.metadata.json", m.Location(), s.versions)
	if filepath.IsAbs(s.file) {
		text, err := json.Marshal(m)
		assert.NoError(s.t, cmp.Or(err, os.WriteFile(s.file, text, 0o600)))
	}
}

// commit is another writer's. It returns the new metadata file.
func (s *server) commit(updates ...table.Update) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keep(table.UpdateTableMetadata(s.metadata, updates, s.file))
	return s.file
}

func TestCreateOnAServerWithoutStaging(t *testing.T) {
	s := newServer(t, nil)
	tbl := s.Table("t")
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64})
	create := func(def storage.Definition) error {
		def.Schema = schema
		return s.Catalog.CreateTable(t.Context(), tbl.Name, def)
	}
	require.ErrorIs(t, create(storage.Definition{Fill: func(*storage.Batch) error { return nil }}), storage.ErrUnsupported)
	used := filepath.Dir(s.Litter(s.Dir, "used", "file"))
	require.ErrorIs(t, create(storage.Definition{Location: used}), storage.ErrRefused)

	empty := t.TempDir()
	require.NoError(t, create(storage.Definition{Location: empty, Properties: map[string]string{"format-version": "3"}}))
	require.Equal(t, empty, tbl.Metadata().Location())
	require.Equal(t, 3, tbl.Metadata().Version())
	require.ErrorIs(t, create(storage.Definition{}), storage.ErrTableExists)
}

func TestServedExpiryWithholdsItsGarbage(t *testing.T) {
	// stage commits a snapshot to no branch, with the files of one and the schema of another.
	stage := func(s *server, files, schema table.Snapshot) {
		s.commit(table.NewAddSnapshotUpdate(&table.Snapshot{
			SnapshotID: 7, SequenceNumber: 7, TimestampMs: s.Table("t").Metadata().LastUpdatedMillis(), ManifestList: files.ManifestList, SchemaID: schema.SchemaID,
		}))
	}
	touch := table.NewSetPropertiesUpdate(map[string]string{"a": "b"})
	for name, test := range map[string]struct {
		race func(s *server, old, head table.Snapshot)
		why  string
	}{
		"harmless": {func(s *server, _, head table.Snapshot) { stage(s, head, head) }, ""},
		"schema":   {func(s *server, old, head table.Snapshot) { stage(s, head, old) }, "schema or partition spec"},
		"spec":     {func(s *server, old, head table.Snapshot) { stage(s, old, head) }, "schema or partition spec"},
		"log":      {func(s *server, _, _ table.Snapshot) { require.NoError(s.t, os.Remove(s.commit(touch))) }, "cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t, nil)
			tbl := s.Create("t", 2)
			tbl.Insert("a", 1)
			old := *tbl.Metadata().CurrentSnapshot()
			wider := iceberg.NewSchema(1, append(tbl.Metadata().CurrentSchema().Fields(), iceberg.NestedField{ID: 4, Name: "n", Type: iceberg.PrimitiveTypes.Int64})...)
			spec := iceberg.NewPartitionSpec(iceberg.PartitionField{SourceIDs: []int{testkit.PartField}, FieldID: 1000, Name: "part", Transform: iceberg.IdentityTransform{}})
			s.commit(
				table.NewAddSchemaUpdate(wider), table.NewSetCurrentSchemaUpdate(-1),
				table.NewAddPartitionSpecUpdate(&spec, false), table.NewSetDefaultSpecUpdate(-1), table.NewRemoveSnapshotRefUpdate(table.MainBranch),
			)
			tbl.Insert("b", 2)
			head := *tbl.Metadata().CurrentSnapshot()

			expiry, err := tbl.Load().PlanExpiry(t.Context(), func(table.Metadata) ([]int64, []string, error) { return []int64{old.SnapshotID}, nil, nil }, storage.ExpiryOptions{CleanUnused: true})
			require.NoError(t, err)
			require.Equal(t, []int64{old.SnapshotID}, expiry.Snapshots)
			require.Nil(t, expiry.Refs)
			require.Equal(t, []int{0}, expiry.Schemas)
			require.Equal(t, []int{0}, expiry.Specs)
			require.NoError(t, expiry.Commit(testkit.Racing(func() { test.race(s, old, head) })))
			expiry.DeleteFiles(t.Context(), 0)
			if test.why == "" {
				require.NoError(t, expiry.Withheld)
				require.NoFileExists(t, old.ManifestList)
				return
			}
			require.ErrorContains(t, expiry.Withheld, test.why)
			require.FileExists(t, old.ManifestList)
		})
	}
}

// The rival's commit has all the effects of ours, so it passes for ours.
func TestRivalExpiresTheSameSnapshotAndReusesItsFiles(t *testing.T) {
	s := newServer(t, nil)
	tbl := s.Create("t", 2)
	tbl.Insert("a", 1)
	old := *tbl.Metadata().CurrentSnapshot()
	tbl.Insert("b", 2)
	ids := []int64{old.SnapshotID}
	expiry, err := tbl.Load().PlanExpiry(t.Context(), func(table.Metadata) ([]int64, []string, error) { return ids, nil, nil }, storage.ExpiryOptions{})
	require.NoError(t, err)
	reuse := &table.Snapshot{SnapshotID: 7, SequenceNumber: 7, TimestampMs: tbl.Metadata().LastUpdatedMillis(), ManifestList: old.ManifestList}
	require.NoError(t, expiry.Commit(testkit.Racing(func() {
		s.outdated = true
		s.commit(table.NewAddSnapshotUpdate(reuse), table.NewRemoveSnapshotsUpdate(ids, false))
	})))
	expiry.DeleteFiles(t.Context(), 0)
	require.ErrorContains(t, expiry.Withheld, "did not expect to remain")
	require.FileExists(t, old.ManifestList)
}

// Any catalog can have an entry for a table that belongs to S3 Tables.
func TestOnlyS3TablesPurgesItsBuckets(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	signed := map[string]string{"rest.sigv4-enabled": "true", "rest.signing-region": "here", "rest.access-key-id": "id", "rest.secret-access-key": "key"}
	for _, test := range []struct {
		service, location string
		want              error
	}{
		{"s3tables", "s3://0b0e--table-s3", nil},
		{"s3tables", "s3://lake/0b0e--table-s3", storage.ErrRefused},
		{"execute-api", "s3://0b0e--table-s3", storage.ErrRefused},
	} {
		properties := maps.Clone(signed)
		properties["rest.signing-name"] = test.service
		s := newServer(t, properties)
		s.location = test.location
		_, err := s.Create("t", 2).Load().Purge(t.Context())
		require.ErrorIs(t, err, test.want, test)
		require.Equal(t, test.want == nil, s.purged)
	}
}

func TestNoCleanupThroughNessieOrAReadOnlyCatalog(t *testing.T) {
	const namespaces = "GET /v1/{prefix}/namespaces"
	for reason, config := range map[string]object{
		"nessie-gc":        {"overrides": object{"nessie.is-nessie-catalog": "true"}},
		"offers no commit": {"endpoints": []string{namespaces, namespaces + "/{namespace}/tables", namespaces + "/{namespace}/tables/{table}"}},
	} {
		s := newServer(t, nil)
		tbl := s.Create("t", 2)
		tbl.Set("gc.enabled", "true")
		tbl.Insert("a", 1)
		tbl.Insert("a", 2)
		s.Litter(s.Dir, "data", "of-another-branch.parquet")
		s.Age()
		before := s.OnDisk()

		s.config = config
		c, err := storage.Open(t.Context(), storage.Config{Catalog: s.url})
		require.NoError(t, err)
		s.Catalog = c
		s.Rival = c
		_, err = tbl.TryCall(t.Context(), "remove_orphan_files", nil)
		require.ErrorContains(t, err, reason)
		_, err = tbl.TryCall(t.Context(), "expire_snapshots", testkit.AllHistory())
		require.ErrorContains(t, err, reason)
		_, err = tbl.Load().Purge(t.Context())
		require.ErrorContains(t, err, reason)
		require.Equal(t, before, s.OnDisk())
		require.NoError(t, c.Close())
	}
}
