package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

// A timeline is the versions of a table, each in its metadata file.
type timeline struct {
	t        *testing.T
	dir      string
	versions []object
	now      table.Metadata
}

func newTimeline(t *testing.T, format int) *timeline {
	h := &timeline{t: t, dir: t.TempDir()}
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int32})
	m, err := table.NewMetadata(schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, h.dir, strs{table.PropertyFormatVersion: fmt.Sprint(format)})
	require.NoError(t, err)
	h.keep(m)
	return h
}

func (h *timeline) file(version int) string {
	return filepath.Join(h.dir, fmt.Sprintf("%05d-a.metadata.json", version))
}

func (h *timeline) keep(m table.Metadata) {
	text, err := json.Marshal(m)
	require.NoError(h.t, err)
	file := h.file(len(h.versions))
	require.NoError(h.t, os.WriteFile(file, text, 0o600))
	h.now = m
	h.versions = append(h.versions, object{"metadata-location": file, "metadata": json.RawMessage(text)})
}

func (h *timeline) commit(updates ...table.Update) {
	m, err := table.UpdateTableMetadata(h.now, updates, h.file(len(h.versions)-1))
	require.NoError(h.t, err)
	h.keep(m)
}

// appending returns the updates that put a new snapshot on main.
func (h *timeline) appending(id int64) []table.Update {
	s := &table.Snapshot{SnapshotID: id, TimestampMs: h.now.LastUpdatedMillis(), ManifestList: "/list"}
	if h.now.Version() > 1 {
		s.SequenceNumber = h.now.LastSequenceNumber() + 1
	}
	if parent := h.now.CurrentSnapshot(); parent != nil {
		s.ParentSnapshotID = &parent.SnapshotID
	}
	return []table.Update{table.NewAddSnapshotUpdate(s), table.NewSetSnapshotRefUpdate(table.MainBranch, id, table.BranchRef, -1, -1, -1)}
}

// send commits updates to a version. The server answers with each status in turn, and from then on has the newest.
func (h *timeline) send(base int, updates []table.Update, statuses ...int) error {
	f := newFake(h.t)
	var sent atomic.Int64
	f.on("/v1/namespaces/db/tables/t", func(r *http.Request) (int, any) {
		switch {
		case r.Method == http.MethodPost:
			return refusal(statuses[sent.Add(1)-1], "SomeException", "no")
		case sent.Load() == 0:
			return 200, h.versions[base]
		}
		return 200, h.versions[len(h.versions)-1]
	})
	c := f.open(nil)
	state, err := c.Load(h.t.Context(), dbT)
	require.NoError(h.t, err)
	_, err = c.Commit(h.t.Context(), state, updates)
	return err
}

// Any refusal may be of a proxy's second try, or of what the server did after committing.
func TestNoRefusalIsBelievedWithoutALook(t *testing.T) {
	for _, statuses := range [][]int{{303}, {400}, {401}, {403}, {404}, {409}, {429, 403}} {
		h := newTimeline(t, 2)
		ours := h.appending(1)
		err := h.send(0, ours, statuses...)
		require.Error(t, err, statuses)
		require.NotErrorIs(t, err, fault.ErrUnknownOutcome, statuses)

		h.commit(ours...)
		require.NoError(t, h.send(0, ours, statuses...), statuses)

		tag := table.NewSetSnapshotRefUpdate("audit", 1, table.TagRef, -1, -1, -1)
		h.commit(tag)
		require.NoError(t, h.send(1, []table.Update{tag}, statuses...), statuses)
	}
}

func TestStatisticsAreSettledByALook(t *testing.T) {
	for _, ours := range []table.Update{
		table.NewSetStatisticsUpdate(table.StatisticsFile{SnapshotID: 1, StatisticsPath: "/s", BlobMetadata: []table.BlobMetadata{}}),
		table.NewSetPartitionStatisticsUpdate(table.PartitionStatisticsFile{SnapshotID: 1, StatisticsPath: "/p"}),
	} {
		h := newTimeline(t, 2)
		h.commit(h.appending(1)...)
		h.commit(h.appending(2)...)
		require.ErrorIs(t, h.send(1, []table.Update{ours}, 409), catalog.ErrStale)

		h.commit(ours)
		require.NoError(t, h.send(1, []table.Update{ours}, 502))
	}
}

func TestSnapshotExpiresBeforeTheLook(t *testing.T) {
	const ours, theirs = 2, 20
	for _, test := range []struct {
		first           int64
		expiry, logGone bool
		want            error
	}{
		{ours, true, false, nil},
		{ours, true, true, fault.ErrUnknownOutcome},
		{theirs, true, false, catalog.ErrStale},
		{theirs, false, true, catalog.ErrStale},
	} {
		for format := 1; format <= 2; format++ {
			h := newTimeline(t, format)
			h.commit(h.appending(1)...)
			updates := h.appending(ours)
			for _, id := range []int64{test.first, 3, 4} {
				h.commit(h.appending(id)...)
			}
			if test.expiry {
				h.commit(table.NewRemoveSnapshotsUpdate([]int64{1, test.first, 3}, false))
			}
			if test.logGone {
				require.NoError(t, os.RemoveAll(h.dir))
			}
			require.ErrorIs(t, h.send(1, updates, 409), test.want, "%+v in format %d", test, format)
		}
	}
}

// A gateway that follows a redirect turns the commit into a load.
func TestSuccessMustShowTheChange(t *testing.T) {
	h := newTimeline(t, 2)
	f := newFake(t)
	f.on("/v1/namespaces/db/tables/t", func(*http.Request) (int, any) { return 200, h.versions[0] })
	c := f.open(nil)
	base, err := c.Load(t.Context(), dbT)
	require.NoError(t, err)
	_, err = c.Commit(t.Context(), base, []table.Update{table.NewSetPropertiesUpdate(strs{"a": "b"})})
	require.ErrorIs(t, err, fault.ErrUnknownOutcome)
}

func TestRefusedCreationIsLookedFor(t *testing.T) {
	for _, landed := range []bool{true, false} {
		f := newFake(t)
		f.on("POST /v1/namespaces/db/tables", func(*http.Request) (int, any) { return 200, tableAt("/lake/t") })
		f.on("/v1/namespaces/db/tables/t", func(r *http.Request) (int, any) {
			switch {
			case r.Method == http.MethodPost:
				return refusal(403, "ForbiddenException", "no")
			case landed:
				return 200, tableAt("/lake/t")
			}
			return refusal(404, "NoSuchTableException", "no table")
		})
		draft, err := f.open(nil).(catalog.Server).Stage(t.Context(), dbT, newTimeline(t, 2).now)
		require.NoError(t, err)
		err = draft.Publish(t.Context())
		require.Equal(t, landed, err == nil, err)
		require.NotErrorIs(t, err, fault.ErrUnknownOutcome)
	}
}

// Older releases of Java cannot parse an update that names several.
func TestSnapshotsAreRemovedOneByOne(t *testing.T) {
	h := newTimeline(t, 2)
	for id := range int64(3) {
		h.commit(h.appending(id + 1)...)
	}
	ch, err := newChange(h.now, []table.Update{table.NewRemoveSnapshotsUpdate([]int64{1, 2}, false)})
	require.NoError(t, err)
	text, err := json.Marshal(ch.Updates)
	require.NoError(t, err)
	require.JSONEq(t, `[{"action": "remove-snapshots", "snapshot-ids": [1]}, {"action": "remove-snapshots", "snapshot-ids": [2]}]`, string(text))
}

// A server over a Hadoop catalog uses the same file names for a table that is created again, and Java's ETag is of the name.
func TestTableIsCreatedAgainAtTheSameVersion(t *testing.T) {
	f := newFake(t)
	var loads atomic.Int64
	f.on("/v1/namespaces/db/tables/t", func(r *http.Request) (int, any) {
		assert.Equal(t, "no-cache", r.Header.Get("Cache-Control"))
		reply := tableAt(fmt.Sprint("/lake/", loads.Add(1)))
		reply["metadata-location"] = "/lake/t/metadata/v1.metadata.json"
		return 200, reply
	})
	c := f.open(nil)
	for _, want := range []string{"/lake/1", "/lake/2"} {
		state, err := c.Load(t.Context(), dbT)
		require.NoError(t, err)
		require.Equal(t, want, state.Metadata.Location())
	}
	earlier := catalog.State{Name: dbT, Location: "/lake/t/metadata/v1.metadata.json", Metadata: newTimeline(t, 2).now}
	require.ErrorIs(t, c.DropAt(t.Context(), earlier), catalog.ErrStale)
}

func TestListThatBreaksOffIsAnError(t *testing.T) {
	f := newFake(t)
	f.on("/v1/namespaces", func(r *http.Request) (int, any) {
		switch {
		case r.FormValue("parent") == "":
			return 200, object{"namespaces": []namespace{{"a"}}}
		case r.FormValue("pageToken") == "":
			return 200, object{"namespaces": []namespace{{"a", "b"}}, "next-page-token": "1"}
		}
		return refusal(400, "BadRequestException", "the token has expired")
	})
	_, err := f.open(nil).Namespaces(t.Context())
	require.ErrorContains(t, err, "the token has expired")
}

func TestGuardsFollowATableThatIsRenamedMeanwhile(t *testing.T) {
	f := newFake(t)
	var renamed atomic.Bool
	f.on("/v1/namespaces", func(*http.Request) (int, any) { return 200, object{"namespaces": []namespace{{"db"}}} })
	f.on("/v1/namespaces/db/tables", func(*http.Request) (int, any) {
		if renamed.Swap(true) {
			return 200, tableList("new", "other")
		}
		return 200, tableList("old", "other")
	})
	f.on("/v1/namespaces/db/tables/old", func(*http.Request) (int, any) { return refusal(404, "NoSuchTableException", "no table") })
	f.on("/v1/namespaces/db/tables/{t}", func(r *http.Request) (int, any) { return 200, tableAt("/lake/" + r.PathValue("t")) })
	c := f.open(nil)
	var names []string
	for state, err := range c.Others(t.Context(), dbT) {
		require.NoError(t, err)
		names = append(names, state.Name.Table)
	}
	require.Equal(t, []string{"new", "other"}, slices.Sorted(slices.Values(names)))

	renamed.Store(false)
	aliases, err := c.Aliases(t.Context(), stateAt(t, "t", "/lake/new"))
	require.NoError(t, err)
	require.Contains(t, aliases, "/lake/new/metadata/00000-a.metadata.json")
}
