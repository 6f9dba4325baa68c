package testkit

import (
	"cmp"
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

type decodedKey struct {
	path    string
	variant any
}

// decodeOnce caches what decode makes of a file, which makes long histories affordable. It still
// requires the file to exist each time. The variant is whatever else the result depends on.
func decodeOnce[V any](w *World, path string, variant any, decode func() V) V {
	require.FileExists(w.T, path)
	key := decodedKey{path: path, variant: variant}
	if w.decoded[key] == nil {
		w.decoded[key] = decode()
	}
	return w.decoded[key].(V)
}

// entries returns the live files of a snapshot.
func (t *Table) entries(s *table.Snapshot) []iceberg.ManifestEntry {
	manifests := decodeOnce(t.World, s.ManifestList, nil, func() []iceberg.ManifestFile {
		manifests, err := s.Manifests(icebergio.LocalFS{})
		require.NoError(t.T, err)
		return manifests
	})

	var all []iceberg.ManifestEntry
	for _, m := range manifests {
		all = append(all, t.entriesOf(m)...)
	}
	return all
}

func (t *Table) entriesOf(m iceberg.ManifestFile) []iceberg.ManifestEntry {
	// The entries inherit the manifest's first row id, which an upgrade to version 3 changes.
	firstRowID := int64(-1)
	if id := m.FirstRowID(); id != nil {
		firstRowID = *id
	}
	return decodeOnce(t.World, m.FilePath(), firstRowID, func() []iceberg.ManifestEntry {
		const onlyLive = true
		var entries []iceberg.ManifestEntry
		for e, err := range m.Entries(icebergio.LocalFS{}, onlyLive) {
			require.NoError(t.T, err)
			entries = append(entries, e)
		}
		return entries
	})
}

// stored returns the rows of a Parquet file of flat columns.
func (t *Table) stored(path string) []Row {
	return decodeOnce(t.World, path, nil, func() []Row { return t.readParquet(path) })
}

func (t *Table) readParquet(path string) []Row {
	f, err := os.Open(path)
	require.NoError(t.T, err)
	defer func() { require.NoError(t.T, f.Close()) }()
	r := parquet.NewReader(f)
	defer func() { require.NoError(t.T, r.Close()) }()

	var rows []Row
	batch := make([]parquet.Row, 1)
	for {
		n, err := r.ReadRows(batch)
		if n == 0 {
			require.ErrorIs(t.T, err, io.EOF)
			return rows
		}
		row := Row{}
		for i, v := range batch[0] {
			id := r.Schema().Fields()[i].ID()
			if v.Kind() == parquet.ByteArray {
				row[id] = strings.Clone(v.String())
			} else if !v.IsNull() {
				row[id] = v.Int64()
			}
		}
		rows = append(rows, row)
	}
}

// Read returns the rows of any snapshot in order of id, with every column that their files have,
// and on version 3 their row lineage. It is a reference for the real readers: it follows the
// spec's rules for deletes to the letter, and tries every delete on every row.
func (t *Table) Read(snapshot int64) []Row {
	t.T.Helper()
	m := t.Metadata()
	entries := t.entries(m.SnapshotByID(snapshot))

	var rows []Row
	for _, dataFile := range entries {
		if dataFile.DataFile().ContentType() != iceberg.EntryContentData {
			continue
		}
		deletions := t.deletesOf(m, dataFile, entries)
		for pos, row := range t.stored(dataFile.DataFile().FilePath()) {
			deleted := slices.ContainsFunc(deletions, func(d deletion) bool { return d(int64(pos), row) })
			if !deleted {
				rows = append(rows, withLineage(row, dataFile, int64(pos)))
			}
		}
	}
	sortByID(rows)
	return rows
}

// withLineage returns a copy of a row, with the row id and the sequence number that it inherits
// from its data file wherever it stores none.
func withLineage(row Row, dataFile iceberg.ManifestEntry, pos int64) Row {
	row = maps.Clone(row)
	first := dataFile.DataFile().FirstRowID()
	if first == nil {
		return row
	}
	if row[iceberg.RowIDFieldID] == nil {
		row[iceberg.RowIDFieldID] = *first + pos
	}
	if row[iceberg.LastUpdatedSequenceNumberFieldID] == nil {
		row[iceberg.LastUpdatedSequenceNumberFieldID] = dataFile.SequenceNum()
	}
	return row
}

func sortByID(rows []Row) {
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(a.ID(), b.ID()) })
}

// A deletion reports whether it deletes the row at a position of a data file.
type deletion func(pos int64, row Row) bool

// deletesOf returns the deletions among entries that apply to a data file.
func (t *Table) deletesOf(
	m table.Metadata, dataFile iceberg.ManifestEntry, entries []iceberg.ManifestEntry,
) []deletion {
	var vectors, positions, keys []deletion
	data := dataFile.DataFile()
	for _, e := range entries {
		d := e.DataFile()
		if d.ContentType() == iceberg.EntryContentData || e.SequenceNum() < dataFile.SequenceNum() {
			continue
		}
		samePartition := d.SpecID() == data.SpecID() && maps.Equal(d.Partition(), data.Partition())

		switch {
		case d.ContentType() == iceberg.EntryContentEqDeletes:
			if e.SequenceNum() == dataFile.SequenceNum() {
				continue
			}
			if samePartition || m.PartitionSpecByID(int(d.SpecID())).IsUnpartitioned() {
				keys = append(keys, t.equalityDeletions(d)...)
			}
		case !samePartition:
			continue
		case d.FileFormat() != iceberg.PuffinFile:
			positions = append(positions, t.positionDeletions(d, data.FilePath())...)
		case *d.ReferencedDataFile() == data.FilePath():
			vector, err := dv.ReadDV(icebergio.LocalFS{}, d)
			require.NoError(t.T, err)
			vectors = append(vectors, func(pos int64, _ Row) bool { return vector.Contains(uint64(pos)) })
		}
	}

	require.LessOrEqual(t.T, len(vectors), 1, "deletion vectors of %s", data.FilePath())
	if len(vectors) > 0 {
		return append(vectors, keys...) // A vector supersedes the position-delete files.
	}
	return append(positions, keys...)
}

func (t *Table) equalityDeletions(d iceberg.DataFile) []deletion {
	var deletions []deletion
	for _, key := range t.stored(d.FilePath()) {
		deletions = append(deletions, func(_ int64, row Row) bool {
			for _, id := range d.EqualityFieldIDs() {
				if row[id] != key[id] {
					return false
				}
			}
			return true
		})
	}
	return deletions
}

func (t *Table) positionDeletions(d iceberg.DataFile, dataPath string) []deletion {
	const pathField, posField = 2147483546, 2147483545
	var deletions []deletion
	for _, deleted := range t.stored(d.FilePath()) {
		deletions = append(deletions, func(pos int64, _ Row) bool {
			return deleted[pathField] == dataPath && deleted[posField] == pos
		})
	}
	return deletions
}
