package snapshot

import (
	"fmt"
	"math"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/storage/internal/primitive"
)

func TestRegroupKeepsEveryEntryWhateverTheMemory(t *testing.T) {
	decimal := func(n int64) any { return iceberg.Decimal{Val: decimal128.FromI64(n), Scale: 2} }
	types := iceberg.PrimitiveTypes
	for typ, values := range map[iceberg.Type][]any{
		types.Int32:                 {3, -1, nil, 2, 0, 9, 7, 8},
		types.String:                {"b", "", nil, "a"},
		types.Binary:                {[]byte{1}, []byte{}, nil},
		types.Bool:                  {true, false},
		types.Float32:               {float32(1), float32(math.NaN()), float32(math.Inf(-1)), nil},
		types.Date:                  {1, -1},
		types.Time:                  {1, 0},
		types.TimestampTz:           {1, -1},
		types.TimestampNs:           {1, -1},
		types.UUID:                  {uuid.UUID{2}, uuid.UUID{0x80}, uuid.UUID{1}},
		iceberg.FixedTypeOf(4):      {[]byte{1, 2, 3, 4}, []byte{0, 0, 0, 0}},
		iceberg.DecimalTypeOf(9, 2): {decimal(128), decimal(0), decimal(-129)},
	} {
		for _, memory := range []int64{64 << 10, 256 << 20} {
			t.Run(fmt.Sprint(typ, " ", memory), func(t *testing.T) {
				s := newScene(t, 3, typ, "commit.manifest.target-size-bytes", "12000")
				for range 5 {
					s.append(100, values...)
				}
				before := s.entries()

				s.forget()
				r, err := NewRegroup(s.view(), 0, nil)
				require.NoError(t, err)
				require.Empty(t, s.read, "the plan needs only the manifest list")
				edit, err := r.Edit(t.Context(), budget.New(memory, 2), s, s.view())
				require.NoError(t, err)
				require.ElementsMatch(t, edit.RemoveManifests, s.read)
				s.apply(s.write(s, edit).Updates...)

				after := s.entries()
				require.Len(t, after, len(before))
				for path, f := range before {
					requireKept(t, f, after[path])
				}
				requireClustered(t, s)
			})
		}
	}
}

// requireClustered fails unless the files are in order of partition, each partition is in
// one manifest, and the manifest list has every file within its range.
func requireClustered(t *testing.T, s *scene) {
	v := s.view()
	require.Greater(t, len(v.Manifests), 1)
	var previous *File
	for _, m := range v.Manifests {
		values := m.Range(v.Specs[0], 0)
		require.NoError(t, Scan(t.Context(), s, v.Specs, m.Manifest, func(f *File) error {
			require.True(t, values.MayHave(f.Partition.Values[0]))
			if previous != nil {
				order := primitive.CompareNullsFirst(previous.Partition.Values[0], f.Partition.Values[0])
				require.True(t, order < 0 || (order == 0 && previous.Manifest == f.Manifest), "%s, then %s", previous.Partition, f.Partition)
			}
			previous = f.Clone()
			return nil
		}))
	}
}

func TestRegroupWritesAgainOnlyIfItsManifestsChange(t *testing.T) {
	s := newScene(t, 2, dayColumn.Type)
	for day := range 3 {
		s.append(2, day)
	}
	r, err := NewRegroup(s.view(), 0, nil)
	require.NoError(t, err)
	attempt := func() Edit {
		s.forget()
		edit, err := r.Edit(t.Context(), budget.New(64<<20, 2), s, s.view())
		require.NoError(t, err)
		return edit
	}
	first := attempt()

	s.append(1, 0)
	require.Equal(t, first, attempt())
	require.Empty(t, s.read)

	s.apply(s.write(s, Edit{Remove: []*File{s.entries()["f1"]}}).Updates...)
	edit := attempt()
	require.Len(t, edit.RemoveManifests, 2)
	s.apply(s.write(s, edit).Updates...)
	require.Len(t, s.entries(), 7, "one of them is the entry that deletes f1")
}
