// Package inspect presents a table's metadata as Iceberg's metadata tables, such as
// "snapshots" and "files", with the columns that Spark gives them.
//
// Each metadata table is a list of columns and a walk. The walk yields items, such as the
// files of a snapshot, and each column computes its value from an item. Walks hold one
// entry of a manifest at a time, so a large table takes little memory.
package inspect

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A source is the table that a metadata table describes.
type source struct {
	fs       fileio.FS
	metadata table.Metadata
	location string          // of the metadata file
	snapshot *table.Snapshot // the one that the table stands for; nil if there is none
	specs    partition.Specs
}

// A scope says which snapshots a metadata table is about.
type scope int

const (
	oneSnapshot scope = iota
	allSnapshots
)

var tables = map[string]struct {
	scope scope
	open  func(source, scope) metadataTable
}{
	"snapshots":            {allSnapshots, snapshots},
	"history":              {allSnapshots, snapshotLog},
	"metadata_log_entries": {allSnapshots, metadataLog},
	"refs":                 {allSnapshots, refs},
	"manifests":            {oneSnapshot, manifests},
	"all_manifests":        {allSnapshots, manifests},
	"entries":              {oneSnapshot, entries},
	"all_entries":          {allSnapshots, entries},
	"files":                {oneSnapshot, files(anyManifest)},
	"all_files":            {allSnapshots, files(anyManifest)},
	"data_files":           {oneSnapshot, files(dataManifest)},
	"all_data_files":       {allSnapshots, files(dataManifest)},
	"delete_files":         {oneSnapshot, files(deleteManifest)},
	"all_delete_files":     {allSnapshots, files(deleteManifest)},
	"partitions":           {oneSnapshot, partitions},
	"position_deletes":     {oneSnapshot, positionDeletes},
}

// errStopped ends a walk whose rows are no longer wanted.
var errStopped = errors.New("the caller stopped reading")

// Rows reads the rows of a metadata table as they are iterated. They have the top-level fields with the given ids.
type Rows = func(ctx context.Context, fieldIDs []int) iter.Seq2[[]any, error]

// Open returns the schema and the rows of a metadata table.
func Open(t *loaded.Table, name string) (*iceberg.Schema, Rows, error) {
	meta, err := open(t, name)
	if err != nil {
		return nil, nil, err
	}
	return meta.schema, meta.scan, nil
}

func (t metadataTable) scan(ctx context.Context, fieldIDs []int) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		fields := t.schema.Fields()
		positions := make([]int, len(fieldIDs))
		for i, id := range fieldIDs {
			positions[i] = slices.IndexFunc(fields, func(f iceberg.NestedField) bool { return f.ID == id })
			if positions[i] < 0 {
				yield(nil, fault.Errorf(fault.ErrInvalid, "the metadata table has no column with the field id %d", id))
				return
			}
		}

		err := t.rows(positions)(ctx, func(row []any) error {
			if !yield(row, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

func open(t *loaded.Table, name string) (metadataTable, error) {
	src := source{fs: t.State.Files, metadata: t.Metadata(), location: t.State.Location, snapshot: t.Past}
	var err error
	if t.Past == nil {
		src.snapshot, err = snapshot.Head(src.metadata, t.Branch)
		if err != nil {
			return metadataTable{}, err
		}
	}

	kind, ok := tables[strings.ToLower(name)]
	if !ok {
		choices := strings.Join(slices.Sorted(maps.Keys(tables)), ", ")
		return metadataTable{}, fault.Errorf(fault.ErrNoTable,
			"there is no metadata table %q; the choices are %s", name, choices)
	}
	versionChosen := t.Branch != table.MainBranch
	if versionChosen && kind.scope == allSnapshots {
		return metadataTable{}, fault.Errorf(fault.ErrUnsupported,
			"the metadata table %s is about all snapshots, so it has no versions; filter it with WHERE", name)
	}

	src.specs, err = partition.Resolve(src.metadata)
	if err != nil {
		return metadataTable{}, err
	}
	return kind.open(src, kind.scope), nil
}
