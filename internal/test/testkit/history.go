package testkit

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"
)

// remembered decodes a file once, which makes long histories affordable, but
// requires it to exist every time.
func remembered[V any](w *World, path string, variant any, decode func() V) V {
	require.FileExists(w.T, path)
	key := [2]any{path, variant}
	if w.decoded[key] == nil {
		w.decoded[key] = decode()
	}
	return w.decoded[key].(V)
}

// entries returns the live files of a snapshot.
func (t *Table) entries(s *table.Snapshot) (all []iceberg.ManifestEntry) {
	manifests := remembered(t.World, s.ManifestList, nil, func() []iceberg.ManifestFile {
		manifests, err := s.Manifests(icebergio.LocalFS{})
		require.NoError(t.T, err)
		return manifests
	})
	for _, m := range manifests {
		firstRowID := *cmp.Or(m.FirstRowID(), new(int64(-1)))
		all = append(all, remembered(t.World, m.FilePath(), firstRowID, func() (entries []iceberg.ManifestEntry) {
			for e, err := range m.Entries(icebergio.LocalFS{}, true) {
				require.NoError(t.T, err)
				entries = append(entries, e)
			}
			return entries
		})...)
	}
	return all
}

// stored returns the rows of a Parquet file of flat columns.
func (t *Table) stored(path string) []Row {
	return remembered(t.World, path, nil, func() (rows []Row) {
		f, err := os.Open(path)
		require.NoError(t.T, err)
		defer func() { require.NoError(t.T, f.Close()) }()
		r := parquet.NewReader(f)
		defer func() { require.NoError(t.T, r.Close()) }()
		for batch := make([]parquet.Row, 1); ; {
			if n, err := r.ReadRows(batch); n == 0 {
				require.True(t.T, errors.Is(err, io.EOF), "%v", err)
				return rows
			}
			row := Row{}
			for i, v := range batch[0] {
				if id := r.Schema().Fields()[i].ID(); v.Kind() == parquet.ByteArray {
					row[id] = strings.Clone(v.String())
				} else if !v.IsNull() {
					row[id] = v.Int64()
				}
			}
			rows = append(rows, row)
		}
	})
}

// Read returns the rows of any snapshot in order of id, with every column that
// their files have, and their lineage. It applies the spec's rules for deletes
// to the letter, trying every delete on every row.
func (t *Table) Read(snapshot int64) (rows []Row) {
	t.T.Helper()
	m := t.Metadata()
	entries := t.entries(m.SnapshotByID(snapshot))
	for _, dataFile := range entries {
		if dataFile.DataFile().ContentType() != iceberg.EntryContentData {
			continue
		}
		deleted := t.deletesOf(m, dataFile, entries)
		for pos, row := range t.stored(dataFile.DataFile().FilePath()) {
			if slices.ContainsFunc(deleted, func(d deletion) bool { return d(int64(pos), row) }) {
				continue
			}
			row = maps.Clone(row)
			if first := dataFile.DataFile().FirstRowID(); first != nil {
				row[iceberg.RowIDFieldID] = cmp.Or(row[iceberg.RowIDFieldID], any(*first+int64(pos)))
				row[iceberg.LastUpdatedSequenceNumberFieldID] = cmp.Or(row[iceberg.LastUpdatedSequenceNumberFieldID], any(dataFile.SequenceNum()))
			}
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(a.ID(), b.ID()) })
	return rows
}

type deletion func(pos int64, row Row) bool

func (t *Table) deletesOf(m table.Metadata, dataFile iceberg.ManifestEntry, entries []iceberg.ManifestEntry) []deletion {
	const pathField, posField = 2147483546, 2147483545
	var vectors, positions, keys []deletion
	data := dataFile.DataFile()
	for _, e := range entries {
		d := e.DataFile()
		together := d.SpecID() == data.SpecID() && maps.Equal(d.Partition(), data.Partition())
		switch {
		case d.ContentType() == iceberg.EntryContentData, e.SequenceNum() < dataFile.SequenceNum():
		case d.ContentType() == iceberg.EntryContentEqDeletes:
			if e.SequenceNum() > dataFile.SequenceNum() && (together || m.PartitionSpecByID(int(d.SpecID())).IsUnpartitioned()) {
				for _, key := range t.stored(d.FilePath()) {
					keys = append(keys, func(_ int64, row Row) bool {
						return !slices.ContainsFunc(d.EqualityFieldIDs(), func(id int) bool { return row[id] != key[id] })
					})
				}
			}
		case !together:
		case d.FileFormat() != iceberg.PuffinFile:
			for _, p := range t.stored(d.FilePath()) {
				positions = append(positions, func(pos int64, _ Row) bool { return p[pathField] == data.FilePath() && p[posField] == pos })
			}
		case *d.ReferencedDataFile() == data.FilePath():
			vector, err := dv.ReadDV(icebergio.LocalFS{}, d)
			require.NoError(t.T, err)
			vectors = append(vectors, func(pos int64, _ Row) bool { return vector.Contains(uint64(pos)) })
		}
	}
	require.LessOrEqual(t.T, len(vectors), 1, "deletion vectors of %s", data.FilePath())
	if len(vectors) > 0 {
		return append(vectors, keys...)
	}
	return append(positions, keys...)
}
