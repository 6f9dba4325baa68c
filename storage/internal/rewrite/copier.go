package rewrite

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Copier writes data files again without some of their rows, for a
// copy-on-write DELETE or UPDATE. It remembers what it wrote, so that the retry
// of a commit copies only the files whose deleted rows have changed.
type Copier struct {
	fs     fileio.FS
	copies map[string]fileCopy // by the path of the original
}

// A fileCopy records that outputs hold the rows of original, except those at the omitted positions.
type fileCopy struct {
	original *snapshot.File
	omitted  *roaring64.Bitmap
	outputs  []*snapshot.File
}

// matches reports whether copying again for want would give the same rows.
func (c fileCopy) matches(want deletes.Want) bool {
	return snapshot.Same(c.original, want.DataFile) &&
		snapshot.SameRowIDs(c.original, want.DataFile) &&
		c.omitted.Equals(want.Positions)
}

// NewCopier returns a copier that writes to fs.
func NewCopier(fs fileio.FS) *Copier {
	return &Copier{fs: fs, copies: map[string]fileCopy{}}
}

// Copy returns a copy of each data file, in the same partition, without the rows at the given
// positions. The copies take the sequence number of their commit, so no existing delete file
// applies to them. The positions must therefore include the rows that those files delete.
func (c *Copier) Copy(ctx context.Context, s *LiveFiles, wants []deletes.Want) ([]*snapshot.File, error) {
	missing := slices.DeleteFunc(slices.Clone(wants), func(want deletes.Want) bool {
		earlier, ok := c.copies[want.DataFile.Path]
		return ok && earlier.matches(want)
	})
	if len(missing) > 0 {
		if err := c.write(ctx, s, missing); err != nil {
			return nil, err
		}
	}

	var outputs []*snapshot.File
	for _, want := range wants {
		outputs = append(outputs, c.copies[want.DataFile.Path].outputs...)
	}
	return outputs, nil
}

// write makes the copies and records them. Each file is a stream of its own, so its rows keep their order.
func (c *Copier) write(ctx context.Context, s *LiveFiles, wants []deletes.Want) error {
	var (
		inputs  []*input
		streams []*stream
	)
	for _, want := range wants {
		in := &input{dataFile: want.DataFile, deleted: want.Positions}
		whole := wholePiece(in)
		inputs = append(inputs, in)
		streams = append(streams, &stream{part: whole.part, pieces: []*piece{whole}})
	}

	w, err := newDataWriter(s, c.fs, Options{NewSequence: true})
	if err != nil {
		return err
	}
	if err := w.writeAll(ctx, inputs, streams, nil); err != nil {
		return err
	}

	var outputs []*snapshot.File
	for _, st := range streams {
		outputs = append(outputs, st.outputs...)
	}
	if err := verifyCounts(ctx, s, inputs, outputs); err != nil {
		return err
	}

	for i, want := range wants {
		c.copies[want.DataFile.Path] = fileCopy{
			original: want.DataFile,
			omitted:  want.Positions,
			outputs:  streams[i].outputs,
		}
	}
	return nil
}
