//go:build interop

package interop

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// A footprint changes with every commit, and with every file that comes or goes.
type footprint struct {
	location string           // of the metadata file; empty if the catalog lacks the table
	disk     map[string]int64 // sizes, by path within the table's folder
}

func (tb *table) footprint() footprint {
	tb.t.Helper()
	location, err := warehouse.MetadataLocation(tb.t.Context(), tb.name)
	if !errors.Is(err, sql.ErrNoRows) {
		require.NoError(tb.t, err)
	}
	f := footprint{location, map[string]int64{}}
	for _, name := range tb.onDisk() {
		info, err := os.Stat(filepath.Join(tb.dir(), name))
		require.NoError(tb.t, err)
		f.disk[name] = info.Size()
	}
	return f
}

// A state is a table at one moment, read without any of Sinter's code.
type state struct {
	footprint
	metadata
	manifests map[string][]manifest // by branch
	rows      []string              // of every branch
}

type metadata struct {
	Version    int `json:"format-version"`
	Properties map[string]string
	Snapshots  []snapshot
	Refs       map[string]ref
	Log        []snapshot `json:"snapshot-log"`
	Statistics []snapshot
	Schemas    []struct {
		ID int `json:"schema-id"`
	}
	Specs []struct {
		ID int `json:"spec-id"`
	} `json:"partition-specs"`
	OrderID int `json:"default-sort-order-id"`
	Orders  []struct {
		ID     int `json:"order-id"`
		Fields []map[string]any
	} `json:"sort-orders"`
}

type snapshot struct {
	ID      int64 `json:"snapshot-id"`
	Parent  int64 `json:"parent-snapshot-id"`
	Millis  int64 `json:"timestamp-ms"`
	Summary map[string]string
}

type ref struct {
	Snapshot    int64 `json:"snapshot-id"`
	Type        string
	Keep        int64 `json:"min-snapshots-to-keep"`
	SnapshotAge int64 `json:"max-snapshot-age-ms"`
	Age         int64 `json:"max-ref-age-ms"`
}

func (r ref) String() string {
	s := fmt.Sprint(r.Type, " at ", r.Snapshot)
	if r != (ref{Snapshot: r.Snapshot, Type: r.Type}) {
		s += fmt.Sprintf(" for %d ms, with %d snapshots and %d ms", r.Age, r.Keep, r.SnapshotAge)
	}
	return s
}

type manifest struct {
	Path  string
	Bytes int64
	Files []file
}

// A file is a live entry of a manifest.
type file struct {
	Content     string
	Path        string `json:"file-path"`
	Format      string `json:"file-format"`
	Spec        int    `json:"spec-id"`
	Partition   string
	Sequence    int64
	Rows        int64 `json:"record-count"`
	Bytes       int64 `json:"file-size-in-bytes"`
	Order       int   `json:"sort-order-id"`
	Offset      int64 `json:"content-offset"`
	VectorBytes int64 `json:"content-size-in-bytes"`
}

// kind is "data", "position", "equality" or "vector".
func (f file) kind() string {
	if strings.EqualFold(f.Format, "puffin") {
		return "vector"
	}
	kind, _, _ := strings.Cut(f.Content, "-")
	return kind
}

// String leaves out the name and the size, which are up to the writer.
func (f file) String() string {
	s := fmt.Sprintf("%s %d/%s@%d", f.kind(), f.Spec, f.Partition, f.Sequence)
	if f.Order != 0 {
		s += fmt.Sprint(" in order ", f.Order)
	}
	return s
}

func (tb *table) state() *state {
	tb.t.Helper()
	s := &state{footprint: tb.footprint()}
	text, err := os.ReadFile(strings.TrimPrefix(s.location, "file:"))
	require.NoError(tb.t, err)
	require.NoError(tb.t, json.Unmarshal(text, &s.metadata))
	slices.SortStableFunc(s.Snapshots, func(a, b snapshot) int { return cmp.Compare(a.Millis, b.Millis) })
	tb.call("manifests", peers.Args{}, &s.manifests)

	columns := "*, _spec_id, _partition"
	if s.Version >= 3 {
		columns += ", _row_id, _last_updated_sequence_number"
	}
	var reads []string
	for _, branch := range slices.Sorted(maps.Keys(s.manifests)) {
		reads = append(reads, fmt.Sprintf("SELECT concat('%s ', %s) FROM $t VERSION AS OF '%[1]s'", branch, asJSON(columns)))
	}
	if len(reads) > 0 {
		s.rows = tb.values(strings.Join(reads, " UNION ALL "))
	}
	return s
}

func (s *state) files(branch string) (all []file) {
	for _, m := range s.manifests[branch] {
		all = append(all, m.Files...)
	}
	return all
}

// filesNotIn returns the data files and the delete files that a branch has in s but not in other.
func (s *state) filesNotIn(other *state) (data, deleteFiles []file) {
	for branch := range s.manifests {
		if other.manifests[branch] == nil && branch != "main" {
			continue // The branch came or went, which the refs show.
		}
		for _, f := range without(s.files(branch), other.files(branch)) {
			if f.kind() == "data" {
				data = append(data, f)
			} else {
				deleteFiles = append(deleteFiles, f)
			}
		}
	}
	return data, deleteFiles
}

func (s *state) manifestsNotIn(other *state) []manifest {
	return slices.DeleteFunc(slices.Clone(s.manifests["main"]), func(m manifest) bool {
		return slices.ContainsFunc(other.manifests["main"], func(o manifest) bool { return o.Path == m.Path })
	})
}

func (s *state) snapshotIDs() []string {
	return each(s.Snapshots, func(s snapshot) string { return fmt.Sprint(s.ID) })
}

func bytesOf(files []file) (total int64) {
	for _, f := range files {
		total += cmp.Or(f.VectorBytes, f.Bytes)
	}
	return total
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func each[T any](items []T, text func(T) string) (all []string) {
	for _, item := range items {
		all = append(all, text(item))
	}
	return all
}

func sorted(items []string) []string { return slices.Sorted(slices.Values(items)) }
