package testkit

import (
	"context"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage"
)

func (t *Table) ident() table.Identifier { return table.Identifier{t.Name.Namespace, t.Name.Table} }

// Other loads the table in iceberg-go.
func (t *Table) Other() *table.Table {
	t.T.Helper()
	other, err := t.other.LoadTable(context.Background(), t.ident())
	require.NoError(t.T, err)
	return other
}

// Transact commits a transaction of iceberg-go.
func (t *Table) Transact(f func(*table.Transaction) error) {
	t.T.Helper()
	tx := t.Other().NewTransaction()
	require.NoError(t.T, f(tx))
	_, err := tx.Commit(context.Background())
	require.NoError(t.T, err)
}

// Update applies metadata updates.
func (t *Table) Update(updates ...table.Update) {
	t.T.Helper()
	_, _, err := t.other.CommitTable(context.Background(), t.ident(), nil, updates)
	require.NoError(t.T, err)
}

// Tag points a tag at a snapshot.
func (t *Table) Tag(name string, id int64) {
	t.T.Helper()
	t.Update(table.NewSetSnapshotRefUpdate(name, id, table.TagRef, 0, 0, 0))
}

// Branch points a branch at a snapshot. For "main", that is a rollback.
func (t *Table) Branch(name string, id int64) {
	t.T.Helper()
	t.Update(table.NewSetSnapshotRefUpdate(name, id, table.BranchRef, 0, 0, 0))
}

// Repartition makes a spec of the given fields the current one.
func (t *Table) Repartition(fields ...iceberg.PartitionField) {
	t.T.Helper()
	spec := iceberg.NewPartitionSpec(fields...)
	for _, old := range t.Metadata().PartitionSpecs() {
		if old.CompatibleWith(&spec) {
			t.Update(table.NewSetDefaultSpecUpdate(old.ID()))
			return
		}
		// The id -1 stands for the spec that was just added.
	}
	t.Update(table.NewAddPartitionSpecUpdate(&spec, false), table.NewSetDefaultSpecUpdate(-1))
}

// DataFile returns iceberg-go's description of the live file at a path.
func (t *Table) DataFile(path string) iceberg.DataFile {
	t.T.Helper()
	for _, entry := range t.entries(t.Metadata().CurrentSnapshot()) {
		if entry.DataFile().FilePath() == path {
			return entry.DataFile()
		}
	}
	require.FailNow(t.T, "no such live file", path)
	return nil
}

// AddDeletes commits delete files.
func (t *Table) AddDeletes(files ...iceberg.DataFile) {
	t.T.Helper()
	t.Transact(func(tx *table.Transaction) error {
		return tx.NewRowDelta(nil).AddDeletes(files...).Commit(context.Background())
	})
}

// writeDeleteFile writes rows as a delete file in the partition of the data file beside.
// If beside is nil, the file gets an unpartitioned spec.
func writeDeleteFile[R any](
	t *Table, content iceberg.ManifestEntryContent, beside *storage.File, rows []R,
) *iceberg.DataFileBuilder {
	m := t.Metadata()
	specs := m.PartitionSpecs()
	at := slices.IndexFunc(specs, iceberg.PartitionSpec.IsUnpartitioned)
	partition := map[int]any{}
	if beside != nil {
		at = slices.IndexFunc(specs, func(s iceberg.PartitionSpec) bool { return s.ID() == beside.Partition.Spec })
		partition = t.DataFile(beside.Path).Partition()
	}
	require.GreaterOrEqual(t.T, at, 0, "a global delete needs an unpartitioned spec")

	path := filepath.Join(m.Location(), "data", uuid.NewString()+"-deletes.parquet")
	require.NoError(t.T, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(t.T, parquet.WriteFile(path, rows, parquet.PageBufferSize(1024)))
	info, err := os.Stat(path)
	require.NoError(t.T, err)

	b, err := iceberg.NewDataFileBuilder(
		specs[at], content, path, iceberg.ParquetFile, partition, nil, nil, int64(len(rows)), info.Size())
	require.NoError(t.T, err)
	return b
}

// DeleteShared deletes rows by id with one position-delete file for each partition, as Spark does
// with write.delete.granularity = partition.
func (t *Table) DeleteShared(ids ...int64) {
	t.T.Helper()
	type position struct {
		Path string `parquet:"file_path,dict,id(2147483546)"`
		Pos  int64  `parquet:"pos,id(2147483545)"`
	}
	rows := map[storage.Partition][]position{}
	beside := map[storage.Partition]*storage.File{}
	for _, p := range t.Places() {
		if slices.Contains(ids, p.Row.ID()) {
			partition := p.DataFile.Partition
			rows[partition] = append(rows[partition], position{Path: p.DataFile.Path, Pos: p.Pos})
			beside[partition] = p.DataFile
		}
	}

	var files []iceberg.DataFile
	for partition, rows := range rows {
		files = append(files, writeDeleteFile(t, iceberg.EntryContentPosDeletes, beside[partition], rows).Build())
	}
	if len(files) > 0 {
		t.AddDeletes(files...)
	}
}

// DeleteKeys commits an equality delete by id, with bounds, in the partition of the data file
// beside. If beside is nil, the delete applies to all partitions.
func (t *Table) DeleteKeys(beside *storage.File, ids ...int64) {
	t.T.Helper()
	type key struct {
		ID int64 `parquet:"id,id(1)"`
	}
	var keys []key
	for _, id := range ids {
		keys = append(keys, key{id})
	}
	bound := func(id int64) map[int][]byte {
		return map[int][]byte{IDField: binary.LittleEndian.AppendUint64(nil, uint64(id))}
	}
	file := writeDeleteFile(t, iceberg.EntryContentEqDeletes, beside, keys).
		EqualityFieldIDs([]int{IDField}).
		NullValueCounts(map[int]int64{IDField: 0}).
		LowerBoundValues(bound(slices.Min(ids))).
		UpperBoundValues(bound(slices.Max(ids)))
	t.AddDeletes(file.Build())
}

// DeleteVal is like DeleteKeys, but deletes by the column val. A nil val deletes the rows where it is NULL.
func (t *Table) DeleteVal(beside *storage.File, val *int32) {
	t.T.Helper()
	type key struct {
		Val *int32 `parquet:"val,optional,id(3)"`
	}
	file := writeDeleteFile(t, iceberg.EntryContentEqDeletes, beside, []key{{val}})
	t.AddDeletes(file.EqualityFieldIDs([]int{ValField}).Build())
}

// DeleteBy commits an equality delete by the given fields, which applies to all partitions.
// The rows are structs whose tags give Parquet field ids.
func DeleteBy[R any](t *Table, fields []int, rows []R) {
	t.T.Helper()
	file := writeDeleteFile(t, iceberg.EntryContentEqDeletes, nil, rows)
	t.AddDeletes(file.EqualityFieldIDs(fields).Build())
}

// DataFileOf returns the data file that holds the live row with an id.
func (t *Table) DataFileOf(id int64) *storage.File {
	t.T.Helper()
	places := t.Places()
	i := slices.IndexFunc(places, func(p Place) bool { return p.Row.ID() == id })
	require.GreaterOrEqual(t.T, i, 0, "no row has id %d", id)
	return places[i].DataFile
}
