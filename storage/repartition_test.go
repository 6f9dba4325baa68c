package storage_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
)

func TestScatteredRowsAreRepartitionedInFewPasses(t *testing.T) {
	const files, rows, buckets = 3, 400, 24
	for _, c := range []struct {
		version int
		sorted  bool
	}{{2, false}, {3, false}, {2, true}, {3, true}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			tbl := testkit.New(t).Create("t", c.version)
			ids := make([]int64, files*rows)
			for i := range ids {
				ids[i] = int64(i)
			}
			for part := range slices.Chunk(ids, rows) {
				tbl.Insert("a", part...)
			}
			tbl.Delete(0, 7, 500)
			tbl.Repartition(iceberg.PartitionField{
				SourceIDs: []int{testkit.IDField}, FieldID: 1000, Name: "bucket", Transform: iceberg.BucketTransform{NumBuckets: buckets},
			})
			late := []int64{1, 401, 402, 1199}
			want := slices.DeleteFunc(tbl.Rows(), func(r testkit.Row) bool { return slices.Contains(late, r.ID()) })

			input := tbl.DataFileOf(1).Path
			opens := make(chan struct{}, 10*buckets)
			race := func() { tbl.AsRival().Delete(late...) }
			ctx := intercept.With(t.Context(), func(op intercept.Op, name string, do func() error) error {
				if op == intercept.Open && name == input {
					opens <- struct{}{}
				} else if op == intercept.Swap {
					race()
					race = func() {}
				}
				return do()
			})
			args := testkit.Options("rewrite-all", "true")
			if c.sorted {
				args["sort_order"] = "id DESC"
			}
			result, err := tbl.TryCall(ctx, "rewrite_data_files", args)
			require.NoError(t, err)
			require.EqualValues(t, files, result.Rows[0][0])
			require.Len(t, opens, 2, "once for its partitions, and once for its rows")
			require.Equal(t, want, tbl.Rows())
			tbl.RequireWhole(true)

			last := map[string]int64{}
			for _, p := range tbl.Places() {
				bucket := iceberg.BucketTransform{NumBuckets: buckets}.Apply(iceberg.Optional[iceberg.Literal]{Valid: true, Val: iceberg.Int64Literal(p.Row.ID())})
				require.Equal(t, "bucket="+bucket.Val.String(), p.DataFile.Partition.Name)
				if previous, ok := last[p.DataFile.Path]; ok {
					require.Equal(t, c.sorted, p.Row.ID() < previous, "rows keep their order, or take the new one")
				}
				last[p.DataFile.Path] = p.Row.ID()
			}
			require.Len(t, last, buckets)
		})
	}
}
