package deletes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// An equalityKey names the equality deletes that can share one table of keys.
type equalityKey struct{ scope, fields string }

func fieldsOf(d *snapshot.File) []int {
	return slices.Compact(slices.Sorted(slices.Values(d.Entry.EqualityIDs)))
}

func keyOf(d *snapshot.File) equalityKey {
	return equalityKey{scope: d.Scope(), fields: fmt.Sprint(fieldsOf(d))}
}

// A keyTable has, for each deleted key, the newest sequence number that deletes
// it. One probe per row then serves any number of delete files.
type keyTable struct {
	ids    []int
	schema *iceberg.Schema
	newest map[string]int64
}

func (l *Loader) addEquality(ctx context.Context, base *snapshot.File, deleted *roaring64.Bitmap) error {
	done := map[equalityKey]bool{}
	for _, d := range l.view.Deltas(base) {
		if d.Kind != snapshot.Equality {
			continue
		}
		if _, err := l.view.Source(d); err != nil {
			return err
		}
		if key := keyOf(d); !done[key] {
			done[key] = true
			if err := l.probe(ctx, key, base, deleted); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Loader) probe(ctx context.Context, key equalityKey, base *snapshot.File, deleted *roaring64.Bitmap) error {
	t, err := cached(l.shared, key, func() (*keyTable, int64, error) { return l.readKeys(ctx, l.equality[key]) })
	if err != nil {
		return err
	}
	src, err := l.view.Source(base)
	if err != nil {
		return err
	}
	return kernel.ReadKeys(ctx, src, t.schema, t.ids, func(pos int64, key []byte) {
		if t.newest[string(key)] > base.Sequence {
			deleted.Add(uint64(pos))
		}
	})
}

func (l *Loader) readKeys(ctx context.Context, files []*snapshot.File) (t *keyTable, size int64, err error) {
	t = &keyTable{ids: fieldsOf(files[0]), newest: map[string]int64{}}
	if t.schema, err = l.keySchema(t.ids); err != nil {
		return nil, 0, fault.Errorf(fault.ErrUnsupported, "equality deletes in %s: %w", files[0].Path, err)
	}
	const entryOverhead = 48
	for _, d := range files {
		src, err := l.view.Source(d)
		if err != nil {
			return nil, 0, err
		}
		err = kernel.ReadKeys(ctx, src, t.schema, t.ids, func(_ int64, key []byte) {
			if t.newest[string(key)] < d.Sequence {
				t.newest[string(key)] = d.Sequence
				size += int64(len(key)) + entryOverhead
			}
		})
		if err != nil {
			return nil, 0, err
		}
	}
	return t, size, nil
}

// keySchema returns a schema of just the given fields, each as of the newest
// schema that has it: deletes by a dropped column still apply.
func (l *Loader) keySchema(ids []int) (*iceberg.Schema, error) {
	if len(ids) == 0 {
		return nil, errors.New("they name no key columns")
	}
	var fields []iceberg.NestedField
	for _, id := range ids {
		var path []iceberg.NestedField
		if schema := partition.SchemaWith(l.view.Metadata, id); schema != nil {
			path = pathTo(schema.Fields(), id)
		}
		if path == nil {
			return nil, fmt.Errorf("key column %d is not a primitive column of any schema of the table", id)
		}
		fields = graft(fields, path)
	}
	return iceberg.NewSchema(0, fields...), nil
}

// pathTo returns the structs around a primitive field, and then the field.
func pathTo(fields []iceberg.NestedField, id int) []iceberg.NestedField {
	for _, f := range fields {
		if _, primitive := f.Type.(iceberg.PrimitiveType); primitive && f.ID == id {
			return []iceberg.NestedField{f}
		}
		if s, ok := f.Type.(*iceberg.StructType); ok {
			if rest := pathTo(s.FieldList, id); rest != nil {
				return append([]iceberg.NestedField{f}, rest...)
			}
		}
	}
	return nil
}

// graft adds a path to fields. Names gain their ids, since a dropped column may
// share its name with a live one.
func graft(fields, path []iceberg.NestedField) []iceberg.NestedField {
	f := path[0]
	f.Name = fmt.Sprintf("%s_%d", f.Name, f.ID)
	if len(path) == 1 {
		return append(fields, f)
	}
	i := slices.IndexFunc(fields, func(g iceberg.NestedField) bool { return g.ID == f.ID })
	if i < 0 {
		f.Type = &iceberg.StructType{}
		i, fields = len(fields), append(fields, f)
	}
	s := fields[i].Type.(*iceberg.StructType)
	s.FieldList = graft(s.FieldList, path[1:])
	return fields
}
