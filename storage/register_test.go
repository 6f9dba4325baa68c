package storage_test

import (
	"errors"
	"io/fs"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/storage"
)

func TestUnreadableTwinIsNotPassedOver(t *testing.T) {
	w := testkit.New(t)
	tbl := w.Create("t", 2)
	tbl.Insert("a", 1)
	first := slices.Collect(tbl.Metadata().PreviousFiles())[0].MetadataFile
	for failure, want := range map[error]error{errors.New("the store is busy"): storage.ErrRefused, fs.ErrNotExist: nil} {
		ctx := testkit.Before(intercept.Read, func(name string) error {
			if name == first {
				return nil
			}
			return failure
		})
		_, err := w.Open().PlanRegistration(ctx, w.Table("twin").Name, first)
		require.ErrorIs(t, err, want)
	}
}
