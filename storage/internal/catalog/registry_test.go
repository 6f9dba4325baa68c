package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// A ledger is a Registry in memory.
type ledger struct {
	Directory
	entries []Entry
	deaf    bool   // writes have no effect
	reply   error  // to every write
	listed  func() // runs once, when a list is on its way
}

func (l *ledger) index(name Name) int {
	return slices.IndexFunc(l.entries, func(e Entry) bool { return e.Name == name })
}

func (l *ledger) Pointer(_ context.Context, name Name) (string, error) {
	if i := l.index(name); i >= 0 {
		return l.entries[i].Location, nil
	}
	return "", fault.ErrNoTable
}

func (l *ledger) Entries(context.Context) ([]Entry, error) {
	entries := slices.Clone(l.entries)
	if listed := l.listed; listed != nil {
		l.listed = nil
		listed()
	}
	return entries, nil
}

func (l *ledger) Insert(_ context.Context, state State) error {
	if !l.deaf {
		l.entries = append(l.entries, Entry{Name: state.Name, Location: state.Location})
	}
	return l.reply
}

func (l *ledger) Swap(_ context.Context, base, next State) error {
	l.entries[l.index(base.Name)].Location = next.Location
	return l.reply
}

func create(t *testing.T, c Catalog, name string) State {
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64})
	m, err := table.NewMetadata(schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, t.TempDir(), nil)
	require.NoError(t, err)
	require.NoError(t, c.Create(t.Context(), Name{"db", name}, m))
	state, err := c.Load(t.Context(), Name{"db", name})
	require.NoError(t, err)
	return state
}

var change = []table.Update{table.NewSetPropertiesUpdate(iceberg.Properties{"k": "v"})}

func TestRegisterLooksAfterALostReply(t *testing.T) {
	l := &ledger{}
	c := Over(l, fileio.Local{})
	state := create(t, c, "t")
	l.entries = nil
	l.reply = errors.New("no answer")
	l.deaf = true
	require.ErrorIs(t, c.Register(t.Context(), state), fault.ErrUnknownOutcome)
	l.deaf = false
	require.NoError(t, c.Register(t.Context(), state))
}

func TestCreationIsRepeatedByAProxy(t *testing.T) {
	c := Over(&ledger{reply: fault.ErrTableExists}, fileio.Local{})
	require.FileExists(t, create(t, c, "t").Location)
}

func TestDoubtOutranksItsCause(t *testing.T) {
	l := &ledger{}
	c := Over(l, fileio.Local{})
	base := create(t, c, "t")
	l.reply = Unknown(base, Rejected(ErrStale))
	_, err := c.Commit(t.Context(), base, change)
	require.ErrorIs(t, err, fault.ErrUnknownOutcome)
	require.NotErrorIs(t, err, ErrStale)
	require.FileExists(t, l.entries[0].Location)
}

func TestOthersKeepsTheOrderAndTheCache(t *testing.T) {
	l := &ledger{}
	c := Over(l, fileio.Local{})
	own := create(t, c, "own")
	var want, got []Name
	for i := range 2 * cachedTables {
		want = append(want, Name{"db", fmt.Sprint(i)})
		l.entries = append(l.entries, Entry{Name: want[i], Location: own.Location})
	}
	for other, err := range c.Others(t.Context(), own.Name) {
		require.NoError(t, err)
		got = append(got, other.Name)
	}
	require.Equal(t, want, got)
	require.True(t, c.(*pointers).parsed.versions.Contains(own.Name))
}

// The guards pass over a table whose metadata file is gone, so a live one must not seem so.
func TestOthersFollowsATableThatMovesOn(t *testing.T) {
	l := &ledger{}
	rival := Over(l, fileio.Local{})
	busy := create(t, rival, "busy")
	dead := create(t, rival, "dead")
	l.listed = func() {
		_, err := rival.Commit(t.Context(), busy, change)
		require.NoError(t, errors.Join(err, os.Remove(busy.Location), os.Remove(dead.Location)))
	}
	found := map[Name]error{}
	for other, err := range Over(l, fileio.Local{}).Others(t.Context(), Name{}) {
		found[other.Name] = errors.Join(found[other.Name], err)
	}
	require.Len(t, found, 2)
	require.NoError(t, found[busy.Name])
	require.ErrorIs(t, found[dead.Name], fs.ErrNotExist)
}
