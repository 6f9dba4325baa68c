package snapshot

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/puffin"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/naming"
)

// A Puffin file can hold the deletion vectors of many data files. But Java's expireSnapshots
// deletes the file of every entry that an expired snapshot removed, even a Puffin file in which
// other vectors are still live. So each vector that Sinter writes has a file of its own, and no
// commit of Sinter's removes only some of the vectors of a file.

// rowPositionID is the field id of the _pos column, which a deletion vector describes.
const rowPositionID = 2147483645

// vectorSuffix ends the name of each Puffin file that WriteVector writes.
const vectorSuffix = "-vector.puffin"

// WriteVector writes the serialized deletion vector of a data file as a new Puffin file.
// The vector deletes the given number of rows.
func WriteVector(ctx context.Context, namer *naming.Namer, dataFile *File, vector []byte, rows int64) (*File, error) {
	data, blob, err := encodePuffin(dataFile.Path, vector, rows)
	if err != nil {
		return nil, err
	}

	location, out, err := namer.Create(ctx, dataFile.Partition, vectorSuffix)
	if err != nil {
		return nil, err
	}
	defer out.Abort()
	if _, err := out.Write(data); err != nil {
		return nil, err
	}
	if err := out.Close(); err != nil {
		return nil, err
	}

	e := newEntry(location, kernel.Output{Rows: rows, Size: int64(len(data))})
	e.Content = manifest.PositionDeletes
	e.Format = manifest.Puffin
	e.ReferencedDataFile = &dataFile.Path
	e.ContentOffset = &blob.Offset
	e.ContentSize = &blob.Length
	return newFile(e, dataFile.Partition), nil
}

// encodePuffin returns a Puffin file that holds one deletion vector, and where in it the vector lies.
func encodePuffin(dataFile string, vector []byte, rows int64) ([]byte, puffin.BlobMetadata, error) {
	var out bytes.Buffer
	w, err := puffin.NewWriter(&out)
	if err != nil {
		return nil, puffin.BlobMetadata{}, err
	}
	blob, err := w.AddBlob(puffin.BlobMetadataInput{
		Type:           puffin.BlobTypeDeletionVector,
		SnapshotID:     -1,
		SequenceNumber: -1,
		Fields:         []int32{rowPositionID},
		Properties: map[string]string{
			"cardinality":          strconv.FormatInt(rows, 10),
			"referenced-data-file": dataFile,
		},
	}, vector)
	if err != nil {
		return nil, puffin.BlobMetadata{}, err
	}
	err = w.Finish()
	return out.Bytes(), blob, err
}

// ReadVector returns the serialized form of a deletion vector.
func (v *View) ReadVector(ctx context.Context, d *File) ([]byte, error) {
	if why := d.Unreadable(); why != "" {
		return nil, fault.Errorf(fault.ErrUnsupported, "%s is %s", d.Path, why)
	}
	f, err := v.Open(ctx, d)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // The file was only read.
	if !d.liesWithin(f.Size()) {
		return nil, fault.Errorf(fault.ErrDamaged,
			"%s is damaged: the deletion vector of %s lies outside it", d.Path, d.Target)
	}

	// Until the first read, the size of a remote file is only what the manifest says. So before
	// we allocate memory for a large vector, we check that its last byte exists.
	const trustedBytes = 1 << 20
	if d.Size > trustedBytes {
		lastByte := io.NewSectionReader(f, d.Offset+d.Size-1, 1)
		if _, err := io.ReadFull(lastByte, make([]byte, 1)); err != nil {
			return nil, fmt.Errorf("read %s: %w", d.Path, err)
		}
	}

	vector := make([]byte, d.Size)
	if _, err := io.ReadFull(io.NewSectionReader(f, d.Offset, d.Size), vector); err != nil {
		return nil, fmt.Errorf("read %s: %w", d.Path, err)
	}
	return vector, nil
}

// liesWithin reports whether the deletion vector f fits in a Puffin file of the given size.
func (f *File) liesWithin(fileSize int64) bool {
	return f.Offset >= 0 && f.Size >= 0 && f.Size <= fileSize-f.Offset
}

// aloneInFile reports whether the name of a deletion vector's file shows that it holds no other.
func (f *File) aloneInFile() bool { return strings.HasSuffix(f.Path, vectorSuffix) }

// Packed reports whether f is a deletion vector from a release of Sinter that put many into one
// file. Only the file's name shows that, because the other vectors may no longer be live.
func (f *File) Packed() bool {
	name := naming.Name(f.Path)
	ours := strings.HasPrefix(name, "compacted-") || strings.HasPrefix(name, "part-")
	return ours && strings.HasSuffix(name, "-deletes.puffin")
}

// vacatePuffinFiles extends an edit that removes some vectors of a Puffin file, so that it
// removes them all. The vectors that are still needed are copied to files of their own.
func (v *View) vacatePuffinFiles(ctx context.Context, fs fileio.FS, edit Edit) (Edit, error) {
	others := v.sharingWith(edit.Remove)
	if len(others) == 0 {
		return edit, nil
	}

	// A copy of a dangling vector costs less than making sure of it, unless every manifest has been read.
	needed := slices.Clone(others)
	if v.fromWhole {
		needed = slices.DeleteFunc(needed, v.Dangling)
	}
	namer := naming.NewNamer(fs, v.Metadata, "moved")
	copies := make([]*File, len(needed))
	err := Each(ctx, needed, func(ctx context.Context, i int, d *File) error {
		copied, err := v.copyVector(ctx, fs, namer, d)
		copies[i] = copied
		return err
	})
	if err != nil {
		return Edit{}, fmt.Errorf("move deletion vectors out of a shared file: %w", err)
	}

	edit.Add = slices.Concat(edit.Add, copies)
	edit.Remove = slices.Concat(edit.Remove, others)
	return edit, nil
}

// sharingWith returns the other live vectors that are in the same Puffin files as the vectors among files.
func (v *View) sharingWith(files []*File) []*File {
	given := map[*File]bool{}
	paths := map[string]bool{}
	for _, f := range files {
		if f.Kind == Vector {
			given[f] = true
			paths[f.Path] = true
		}
	}

	var others []*File
	for _, d := range v.Deletes {
		if paths[d.Path] && !given[d] {
			others = append(others, d)
		}
	}
	return others
}

// A movedVectorKey identifies the copy that one commit made of a deletion vector.
type movedVectorKey struct {
	staging fileio.FS // stands for the commit, whose attempts all write through it
	vector  ID
}

// copyVector writes the vector d to a file of its own, unless an earlier attempt at the same
// commit has. The copy keeps the sequence number, because it deletes nothing new.
func (v *View) copyVector(ctx context.Context, fs fileio.FS, namer *naming.Namer, d *File) (*File, error) {
	key := movedVectorKey{staging: fs, vector: d.ID}
	if copied, ok := v.movedVectors.Load(key); ok {
		return copied.(*File), nil
	}

	MarkIO(ctx, d.Path, d.Size)
	vector, err := v.ReadVector(ctx, d)
	if err != nil {
		return nil, err
	}
	dataFile := &File{ID: ID{Path: d.Target}, Partition: d.Partition}
	if inView := v.byPath[d.Target]; len(inView) > 0 {
		dataFile = inView[0]
	}
	written, err := WriteVector(ctx, namer, dataFile, vector, d.Rows)
	if err != nil {
		return nil, err
	}
	copied := written.At(d.Sequence)
	v.movedVectors.Store(key, copied)
	return copied, nil
}
