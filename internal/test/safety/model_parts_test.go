package safety

import (
	"context"
	"fmt"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/storage"
)

// drawMemory returns a context in which the table is mostly too large to plan at once. A file takes about 2,000 bytes.
func (m *model) drawMemory() context.Context {
	bytes := rapid.SampledFrom([]int64{1 << 30, 12_000, 5_000, 30_000, 1}).Draw(m.T, "memory")
	return intercept.WithListBytes(testkit.Quick(), bytes)
}

func identify(f *storage.File) string { return fmt.Sprint(f.Path, " ", f.Sequence()) }

// deletesByDataFile returns the delete files of each of a snapshot's data files. It leaves out
// the position-delete files that several may share, since a snapshot need not read which they name.
func deletesByDataFile(s *storage.Snapshot) (all, certain map[string][]string) {
	all = map[string][]string{}
	certain = map[string][]string{}
	for _, f := range s.DataFiles() {
		all[f.Path] = nil
		for _, d := range runs.Pick(s.DeleteFiles(), f.Deletes) {
			all[f.Path] = append(all[f.Path], identify(d))
			if d.Kind != storage.PositionDeletes || d.FileScoped {
				certain[f.Path] = append(certain[f.Path], identify(d))
			}
		}
	}
	return all, certain
}

// checkParts divides the table, and compares what each part knows with what the whole snapshot does.
func (m *model) checkParts() {
	ctx := m.drawMemory()
	selection := storage.Selection{Where: rapid.SampledFrom([]iceberg.BooleanExpression{
		nil, iceberg.EqualTo(iceberg.Reference("part"), "a"), iceberg.GreaterThan(iceberg.Reference("id"), int64(4)),
	}).Draw(m.T, "selection")}
	loaded := m.tbl.Load()
	whole, err := loaded.Snapshot(ctx)
	require.NoError(m, err)
	_, wholeDeletes := deletesByDataFile(whole)
	wantData, wantDeletes, err := whole.Select(selection)
	require.NoError(m, err)

	parts, idle, err := loaded.Divide(ctx, storage.Scope{Selection: selection, MinSize: 900, MaxSize: 1 << 20})
	require.NoError(m, err)
	m.divided[len(parts) > 1]++
	seen := map[string]int{}
	dangling := map[string]bool{}
	for _, part := range parts {
		require.NoError(m, part.Plan(ctx, func(s *storage.Snapshot) error {
			inPart, partDeletes := deletesByDataFile(s)
			for path := range inPart {
				require.ElementsMatch(m, wholeDeletes[path], partDeletes[path], "the deletes of %s", path)
			}
			for _, d := range s.DeleteFiles() {
				for path, deletes := range wholeDeletes {
					if _, ok := inPart[path]; !ok && d.OtherDataFiles == 0 {
						require.NotContains(m, deletes, identify(d), "%s needs it too", path)
					}
				}
			}

			dataFiles, deleteFiles, err := s.Select(selection)
			for _, f := range dataFiles {
				seen[f.Path]++
			}
			for _, d := range deleteFiles {
				dangling[identify(d)] = dangling[identify(d)] || d.Dangling()
			}
			return err
		}))
	}

	left := map[storage.Partition]int{}
	for _, f := range wantData {
		require.LessOrEqual(m, seen[f.Path], 1, "%s is in several parts", f.Path)
		if seen[f.Path] == 0 {
			require.Empty(m, f.Deletes)
			require.GreaterOrEqual(m, f.Size, int64(900))
			left[f.Partition]++
		}
	}
	require.Len(m, idle, len(left))
	for _, files := range idle {
		require.Equal(m, left[files.Partition], files.Files)
	}
	for _, d := range wantDeletes {
		if d.Kind != storage.PositionDeletes {
			require.Equal(m, d.Dangling(), dangling[identify(d)], "whether %s is dangling", d.Path)
		}
	}
}
