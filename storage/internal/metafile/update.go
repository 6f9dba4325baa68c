package metafile

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/tidwall/gjson"
)

// Update is table.UpdateTableMetadata, but decodes none of base's snapshots. If location
// is not empty, it is that of base's file, and goes into the log of earlier files.
func Update(base table.Metadata, updates []table.Update, location string) (table.Metadata, error) {
	old, ok := base.(*file)
	if !ok {
		return table.UpdateTableMetadata(base, updates, location) // The table has no file yet.
	}

	e, err := effectOf(updates)
	if err != nil {
		return nil, err
	}
	shown := old.excerptFor(e)
	ahead := old.leadOver(time.Now(), e)
	ahead.takeFrom(&shown)
	rest, err := table.UpdateTableMetadata(shown, updates, location)
	if err != nil {
		return nil, err
	}
	next, err := marshal(rest)
	if err != nil {
		return nil, err
	}

	if ahead.millis > 0 {
		if err := ahead.addTo(next, rest); err != nil {
			return nil, err
		}
	}

	preserve(old.others, next.others)
	if rest.TableUUID() == old.TableUUID() {
		// Java compares the text, and gives an id to a table that has none.
		next.others[uuidKey] = old.others[uuidKey]
	}
	next.snapshots = old.restoreSnapshots(next.snapshots, e)
	next.log = slices.Concat(old.log[:len(old.log)-len(shown.log)], next.log)
	if ahead.millis > 0 {
		return Parse(next.encode()) // The times in rest are wrong.
	}
	return newFile(rest, next)
}

// An effect is what a list of updates does to a table's history.
type effect struct {
	added map[int64]bool // the snapshots that they add
	named map[int64]bool // the snapshots that they add or point a ref to
	// removes says that they may take something out of the history, and not only append to it.
	removes bool
}

func effectOf(updates []table.Update) (effect, error) {
	e := effect{added: map[int64]bool{}, named: map[int64]bool{}}
	movesOfMain := 0
	for _, u := range updates {
		action := u.Action()
		e.removes = e.removes || action == table.UpdateRemoveSnapshots
		if action != table.UpdateAddSnapshot && action != table.UpdateSetSnapshotRef {
			continue
		}

		// iceberg-go does not export an update's type, so its fields are read from its JSON.
		text, err := json.Marshal(u)
		if err != nil {
			return effect{}, fmt.Errorf("encode the update %s: %w", action, err)
		}
		fields := gjson.ParseBytes(text)
		if action == table.UpdateAddSnapshot {
			id := fields.Get("snapshot.snapshot-id").Int()
			e.added[id] = true
			e.named[id] = true
			continue
		}
		e.named[fields.Get("snapshot-id").Int()] = true
		if fields.Get("ref-name").Str == table.MainBranch {
			movesOfMain++
		}
	}

	// If main passes through a new snapshot, iceberg-go drops that from the log, along with all that it does not know.
	e.removes = e.removes || movesOfMain > 1
	return e, nil
}

// An excerpt is a table's metadata with a part of its history, and stubs for snapshots.
// It is made only for iceberg-go's builder, which takes the history from these methods.
type excerpt struct {
	table.Metadata
	stubs    []table.Snapshot
	log      []table.SnapshotLogEntry // the end of the table's
	previous []table.MetadataLogEntry
	updated  int64
}

func (e excerpt) LastUpdatedMillis() int64 { return e.updated }

func (e excerpt) PreviousFiles() iter.Seq[table.MetadataLogEntry] { return slices.Values(e.previous) }

func (e excerpt) Snapshots() []table.Snapshot { return e.stubs }

func (e excerpt) SnapshotLogs() iter.Seq[table.SnapshotLogEntry] { return slices.Values(e.log) }

// excerptFor returns as much of the history as iceberg-go needs to check and apply updates with an effect.
func (f *file) excerptFor(e effect) excerpt {
	shown := excerpt{Metadata: f.Metadata, previous: slices.Collect(f.PreviousFiles()), updated: f.LastUpdatedMillis()}
	if e.removes {
		shown.stubs = f.Stubs()
		shown.log = f.log
		return shown
	}

	referenced := map[int64]bool{}
	for _, ref := range f.Refs() {
		referenced[ref.SnapshotID] = true
	}
	shown.log = f.log[lastIndex(f.log):]
	for _, s := range f.snapshots {
		if referenced[s.id] || e.named[s.id] {
			shown.stubs = append(shown.stubs, s.stub())
		}
	}
	return shown
}

// restoreSnapshots returns all snapshots of f's next version, given those of the updated excerpt.
func (f *file) restoreSnapshots(updated []snapshot, e effect) []snapshot {
	var all []snapshot
	if !e.removes {
		all = slices.Grow(all, len(f.snapshots)+len(e.added))
		all = append(all, f.snapshots...)
	}
	for _, s := range updated {
		if !e.added[s.id] {
			if !e.removes {
				continue // It is in all already.
			}
			s = f.snapshots[f.byID[s.id]]
		}
		// The text is a small part of one that is no longer needed.
		s.text = strings.Clone(s.text)
		all = append(all, s)
	}
	return all
}
