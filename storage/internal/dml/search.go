package dml

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// maxSearched bounds the rows of one search, and so the memory that it takes.
const maxSearched = 1 << 20

// errAllFound ends a search early.
var errAllFound = errors.New("all rows are found")

// A search finds rows again after a compaction: by row id or, before format version 3, by all
// their values. A compaction keeps rows as they are, and of two equal rows either will do.
type search struct {
	key    *iceberg.Schema // the columns that rows are compared by
	wanted map[digest]int  // how many rows with each key are still to be found
	left   uint64          // the sum of wanted
}

type digest [sha256.Size]byte

func digestOf(row []any) digest { return sha256.Sum256(fmt.Appendf(nil, "%#v", row)) }

// newSearch returns a search of a snapshot that wants no rows yet.
func newSearch(in *rewrite.LiveFiles) *search {
	key := in.Schema
	if in.Metadata.Version() >= 3 {
		key = iceberg.NewSchema(0, iceberg.RowID())
	}
	return &search{key: key, wanted: map[digest]int{}}
}

// addWanted reads the keys of some rows of a data file, to search for them.
func (s *search) addWanted(
	ctx context.Context, state *rewrite.LiveFiles, dataFile *snapshot.File, positions *roaring64.Bitmap,
) error {
	s.left += positions.GetCardinality()
	if s.left > maxSearched {
		return errMoved
	}
	skipped := roaring64.AndNot(deletes.All(dataFile), positions)
	return state.Rows(ctx, dataFile, s.key, skipped, func(_ int64, row []any) error {
		s.wanted[digestOf(row)]++
		return nil
	})
}

// searchFile adds the wanted rows of a data file to found. It returns errAllFound once none is left.
func (s *search) searchFile(ctx context.Context, state *rewrite.LiveFiles, dataFile *snapshot.File, found marks) error {
	deleted, err := state.Loader.Deleted(ctx, dataFile)
	if err != nil {
		return err
	}
	return state.Rows(ctx, dataFile, s.key, deleted, func(pos int64, row []any) error {
		d := digestOf(row)
		if s.wanted[d] == 0 {
			return nil
		}
		s.wanted[d]--
		s.left--

		if found[dataFile.Path] == nil {
			found[dataFile.Path] = roaring64.New()
		}
		found[dataFile.Path].Add(uint64(pos))
		if s.left == 0 {
			return errAllFound
		}
		return nil
	})
}
