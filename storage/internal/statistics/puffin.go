package statistics

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/puffin"
	"github.com/apache/iceberg-go/table"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// A blob is one statistic of a Puffin file, not compressed.
type blob struct {
	puffin.BlobMetadataInput
	data []byte
}

// sketched returns the id of the column of which the blob is a sketch, if it is one.
func (b blob) sketched() (id int, ok bool) {
	if b.Type != puffin.BlobTypeDataSketchesTheta || len(b.Fields) != 1 {
		return 0, false
	}
	return int(b.Fields[0]), true
}

// readBlobs returns the statistics in a file. It refuses to hold more than so many bytes of them.
func readBlobs(ctx context.Context, fs fileio.FS, f table.StatisticsFile, most int64) ([]blob, error) {
	tooLarge := fault.Errorf(fault.ErrUnsupported,
		"the statistics in %s take more than an eighth of the memory; raise --memory-limit", f.StatisticsPath)
	if f.FileSizeInBytes > most {
		return nil, tooLarge
	}
	data, err := fs.Read(ctx, f.StatisticsPath)
	if err != nil {
		return nil, err
	}
	damaged := func(err error) error {
		return fault.Errorf(fault.ErrDamaged, "%s is damaged: %w", f.StatisticsPath, err)
	}
	r, err := puffin.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, damaged(err)
	}

	var blobs []blob
	for _, b := range r.Blobs() {
		if b.Type == puffin.BlobTypeDeletionVector {
			continue // Manifests name it by this file, and it is no statistic.
		}
		content, err := decompress(b.CompressionCodec, io.NewSectionReader(r, b.Offset, b.Length), most+1)
		if err != nil {
			return nil, damaged(err)
		}
		most -= int64(len(content))
		if most < 0 {
			return nil, tooLarge
		}
		about := puffin.BlobMetadataInput{
			Type:           b.Type,
			SnapshotID:     b.SnapshotID,
			SequenceNumber: b.SequenceNumber,
			Fields:         append([]int32{}, b.Fields...),
			Properties:     b.Properties,
		}
		blobs = append(blobs, blob{BlobMetadataInput: about, data: content})
	}
	return blobs, nil
}

// decompress returns up to so many bytes of a blob. iceberg-go reads none that is compressed, as Java's all are.
func decompress(codec *string, stored io.Reader, most int64) ([]byte, error) {
	content := stored
	switch {
	case codec == nil || *codec == "":
	case *codec == "lz4":
		content = lz4.NewReader(stored)
	case *codec == "zstd":
		decoder, err := zstd.NewReader(stored, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		content = decoder
	default:
		return nil, fmt.Errorf("a blob has the unknown codec %q", *codec)
	}
	return io.ReadAll(io.LimitReader(content, most))
}

// writeBlobs writes a Puffin file, and returns its entry for the table's metadata, which lacks only the snapshot.
// Hashes do not compress, so no blob is compressed.
func writeBlobs(ctx context.Context, fs fileio.FS, location string, blobs []blob) (table.StatisticsFile, error) {
	entry := table.StatisticsFile{StatisticsPath: location}
	var out bytes.Buffer
	w, err := puffin.NewWriter(&out)
	if err != nil {
		return entry, err
	}
	if err := w.SetCreatedBy("Sinter"); err != nil {
		return entry, err
	}
	for _, b := range blobs {
		if _, err := w.AddBlob(b.BlobMetadataInput, b.data); err != nil {
			return entry, err
		}
		entry.BlobMetadata = append(entry.BlobMetadata, table.BlobMetadata{
			Type:           table.BlobType(b.Type),
			SnapshotID:     b.SnapshotID,
			SequenceNumber: b.SequenceNumber,
			Fields:         b.Fields,
			Properties:     b.Properties,
		})
	}

	footerStart := out.Len()
	if err := w.Finish(); err != nil {
		return entry, err
	}
	entry.FileSizeInBytes = int64(out.Len())
	entry.FileFooterSizeInBytes = int64(out.Len() - footerStart)
	return entry, fileio.WriteFile(ctx, fs, location, out.Bytes())
}

// setStatistics returns the update that makes a Puffin file that of a snapshot. Each blob goes on
// naming the snapshot that it was computed from.
func setStatistics(f table.StatisticsFile, snapshotID int64, current *iceberg.Schema) table.Update {
	// Spark's planner fails on a blob about a column that has been dropped.
	isDropped := func(id int32) bool {
		_, ok := current.FindFieldByID(int(id))
		return !ok
	}
	// Java cannot load a table in which one of these lists or maps is null, as a nil one would be.
	listed := []table.BlobMetadata{}
	for _, b := range f.BlobMetadata {
		if slices.ContainsFunc(b.Fields, isDropped) {
			continue
		}
		properties := map[string]string{}
		maps.Copy(properties, b.Properties)
		b.Properties = properties
		b.Fields = append([]int32{}, b.Fields...)
		listed = append(listed, b)
	}
	f.SnapshotID = snapshotID
	f.BlobMetadata = listed
	return table.NewSetStatisticsUpdate(f)
}
