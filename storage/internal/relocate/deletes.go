package relocate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/tidwall/gjson"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/avro"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/manifest"
)

// pathFieldID is the field id of the file_path column of a position-delete file.
const pathFieldID = 2147483546

// A deleteFile is a position-delete file or a deletion vector.
type deleteFile struct {
	Path, Format string
	Offset       int64 // of a vector in its Puffin file
	Rows, Size   int64
	// New says that no earlier copy has the file.
	New bool
}

// compareDeleteFiles puts the entries of one file together, the new ones first.
func compareDeleteFiles(a, b *deleteFile) int {
	age := func(d *deleteFile) int {
		if d.New {
			return 0
		}
		return 1
	}
	return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(age(a), age(b)), cmp.Compare(a.Offset, b.Offset))
}

// checkFormat refuses a delete file that deleteFile cannot rewrite.
func (d deleteFile) checkFormat() error {
	switch d.Format {
	case manifest.Parquet, manifest.Avro, manifest.Puffin:
		return nil
	}
	return fault.Errorf(fault.ErrUnsupported,
		"the position-delete file %s is in %s format, which Sinter cannot rewrite; run the procedure in Spark",
		d.Path, d.Format)
}

// deleteFile returns the contents of a delete file with the paths of its data files moved. It keeps the format.
func (m move) deleteFile(ctx context.Context, d deleteFile, data []byte) ([]byte, error) {
	switch d.Format {
	case manifest.Puffin:
		return m.vectors(d, data)
	case manifest.Avro:
		return m.avroPositions(d, data)
	}
	return m.parquetPositions(ctx, d, data)
}

func (d deleteFile) damaged(why error) error {
	return fault.Errorf(fault.ErrDamaged, "%s is damaged: %w", d.Path, why)
}

// pathMover returns the function that moves the path in each row of a position-delete file.
// All paths have the same prefix, so the rows stay in order.
func (m move) pathMover(d deleteFile) func(path []byte) (string, error) {
	var last, moved string
	return func(path []byte) (_ string, err error) {
		if moved == "" || string(path) != last {
			last = string(path)
			moved, err = m.mustExactly("a data file that "+d.Path+" deletes from", last)
		}
		return moved, err
	}
}

// memoryFile is a kernel.File that has been read whole.
type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

func (m move) parquetPositions(ctx context.Context, d deleteFile, data []byte) ([]byte, error) {
	// The table's own properties may change between two incremental copies, and the size must not.
	opts, err := kernel.DeleteOptions(nil)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	rows, err := kernel.NewWriter(&out, iceberg.PositionalDeleteSchema, opts)
	if err != nil {
		return nil, err
	}

	src := kernel.Source{
		Path: d.Path,
		Size: int64(len(data)),
		Rows: d.Rows,
		Open: func(context.Context) (kernel.File, error) { return memoryFile{bytes.NewReader(data)}, nil },
	}
	movePath := m.pathMover(d)
	var rowErr error
	err = kernel.ReadPositions(ctx, src, func(path []byte, pos int64) {
		var moved string
		if rowErr == nil {
			moved, rowErr = movePath(path)
		}
		if rowErr == nil {
			rowErr = rows.Write([]any{moved, pos})
		}
	})
	if err := cmp.Or(err, rowErr); err != nil {
		return nil, err
	}
	_, err = rows.Close()
	return out.Bytes(), err
}

func (m move) avroPositions(d deleteFile, data []byte) ([]byte, error) {
	r := avro.NewReader(bytes.NewReader(data), int64(len(data)))
	defer r.Close()
	var out avro.Writer
	out.StartLike(data)

	movePath := m.pathMover(d)
	var rows int64
	var err error
	for err == nil && r.Next() {
		out.EditRecord(&r.Decoder, r.Schema, func(id int, s *avro.Schema) bool {
			if id != pathFieldID {
				return false
			}
			var moved string
			moved, err = movePath(r.Text(s))
			out.String(moved)
			rows++
			return true
		})
		out.EndRecord()
	}
	switch {
	case r.Err() != nil:
		return nil, d.damaged(r.Err())
	case err != nil:
		return nil, err
	case rows != d.Rows:
		return nil, d.damaged(fmt.Errorf("it has %d paths where its manifest counts %d rows", rows, d.Rows))
	}
	return out.Finish(), nil
}

// A Puffin file is its magic, the blobs, the magic again, a footer in JSON, and a trailer.
// That has the footer's size, flags and the magic, in four bytes each.
const (
	puffinMagic   = "PFA1"
	puffinTrailer = 12
)

// vectors changes only the footer of a Puffin file, so each vector stays at the offset that manifests record.
func (m move) vectors(d deleteFile, data []byte) ([]byte, error) {
	end := len(data) - puffinTrailer
	if end < 0 || !bytes.HasSuffix(data, []byte(puffinMagic)) {
		return nil, d.damaged(errors.New("it does not end as a Puffin file does"))
	}
	trailer := data[end:]
	if compressed := trailer[4]&1 != 0; compressed {
		return nil, fault.Errorf(fault.ErrUnsupported,
			"%s has a compressed footer, which Sinter cannot rewrite", d.Path)
	}
	start := end - int(binary.LittleEndian.Uint32(trailer))
	if start < 0 || !gjson.ValidBytes(data[start:end]) {
		return nil, d.damaged(errors.New("its footer is not JSON"))
	}

	editor := jsonEditor{text: string(data[start:end])}
	keys := []string{"blobs", "properties", "referenced-data-file"}
	err := editor.replace(keys, func(path string) (string, error) {
		if moved, ok := m.apply(path); ok {
			return moved, nil
		}
		return path, nil // No snapshot has this vector any longer, or its manifest entry is refused.
	})
	if err != nil {
		return nil, err
	}
	footer := editor.result()
	size := binary.LittleEndian.AppendUint32(nil, uint32(len(footer)))
	return bytes.Join([][]byte{data[:start], footer, size, trailer[len(size):]}, nil), nil
}

// bounds moves the lowest and the highest path in the statistics of a position-delete file.
// Readers skip the file by them. If a writer has cut one to less than the prefix, both must go.
func (m move) bounds(stats manifest.Stats) manifest.Stats {
	metrics := stats.Metrics()
	lower, hasLower := m.applyExactly(string(metrics.Lower[pathFieldID]))
	upper, hasUpper := m.applyExactly(string(metrics.Upper[pathFieldID]))
	if hasLower && hasUpper && lower != m.to && upper != m.to {
		metrics.Lower[pathFieldID] = []byte(lower)
		metrics.Upper[pathFieldID] = []byte(upper)
	} else {
		delete(metrics.Lower, pathFieldID)
		delete(metrics.Upper, pathFieldID)
	}
	return metrics.Encode()
}
