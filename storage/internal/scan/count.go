package scan

import (
	"context"

	"github.com/sinter/sinter/storage/internal/loaded"
)

// mostPlausibleRows is the largest count of one data file's rows that is taken on trust.
const mostPlausibleRows = 1 << 36

// RowCount adds up the rows of a table's data files, as the manifests record them.
// The sum is exact unless some file has deletes, or a count that is not plausible.
func RowCount(ctx context.Context, t *loaded.Table) (rows int64, exact bool, err error) {
	exact = true
	for piece, err := range t.Pieces(ctx, nil) {
		if err != nil {
			return 0, false, err
		}
		for _, dataFile := range piece.DataFiles {
			rows += dataFile.Rows
			plausible := dataFile.Rows > 0 && dataFile.Rows <= mostPlausibleRows
			exact = exact && plausible && len(piece.DeleteSet(dataFile)) == 0
		}
	}
	return rows, exact, nil
}
