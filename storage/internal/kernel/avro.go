package kernel

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/avro"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel/codec"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

const (
	// A conversion encodes what it has staged after so many rows, or so many bytes of them.
	convertRows  = 1024
	convertBytes = 256 << 10
	// convertGroupBytes is the size of its row groups, unless their chunks would then be too small.
	// With what it takes to encode one, that is about the scratch space of a thread.
	convertGroupBytes = scratchBytes / 2
	// remoteReadBytes is how much of an Avro file one request to an object store fetches.
	remoteReadBytes = 4 << 20
)

// convertAvro replaces an open Avro file with a temporary Parquet file of the same rows. That has the columns of l
// for which the Avro file has values, so binding it adds defaults, constants and lineage as for any other input.
// A result of at most wholeBytes is kept in memory.
func (in *input) convertAvro(ctx context.Context, l *layout.Layout, wholeBytes int64) (err error) {
	defer fault.Recover(&err)
	converted := &spooled{spool: new(fileio.Spool)}
	source := in.file
	in.file = converted // From here on, closing the input releases it.
	defer func() { err = errors.Join(err, source.Close()) }()

	if err := writeAsParquet(ctx, converted.spool, source, in.src, l); err != nil {
		return err
	}
	converted.ReaderAt, err = converted.spool.Contents()
	if err != nil {
		return err
	}
	in.size = converted.spool.Size()
	return in.readTail(wholeBytes)
}

// spooled is a temporary File.
type spooled struct {
	io.ReaderAt
	spool *fileio.Spool
}

func (s *spooled) Close() error {
	s.spool.Release()
	return nil
}

// writeAsParquet writes to w what an Avro file has of the fields of l.
func writeAsParquet(ctx context.Context, w io.Writer, file File, src *Source, l *layout.Layout) error {
	rows := newAvroRows(file, src)
	defer rows.Close()
	if err := rows.failure(); err != nil {
		return err
	}
	if rows.Schema.Type != "record" {
		return damaged("it holds %s, and not records", rows.Schema)
	}

	overridden := src.Constants
	if src.PreferStored {
		overridden = nil
	}
	match := l.MatchAvro(rows.Schema, src.Mapping, overridden)
	out, err := NewWriter(w, match.Stored, convertOptions(len(l.Leaves)))
	if err != nil {
		return err
	}
	shredder := &avroShredder{in: &rows.Decoder, out: out, match: match}
	shred, err := shredder.record(out.layout.Fields, rows.Schema)
	if err != nil {
		return err
	}

	if err := rows.copyTo(ctx, out, shred); err != nil {
		return err
	}
	_, err = out.Close()
	return err
}

// convertOptions encode a file that is read once, and soon. Its dictionaries are not wasted: a rewrite translates
// their indexes, and a scan keeps them.
func convertOptions(columns int) Options {
	o := new(properties).encoding()
	o.compressor = codec.Quick{}
	o.groupBytes.n = max(convertGroupBytes, columns*minChunkBytes)
	o.metrics.fallback = defaultMetrics
	return o
}

// avroRows are the records of a Source.
type avroRows struct {
	*avro.Reader
	stream *stream
	want   int64 // how many the manifest counts
}

func newAvroRows(file File, src *Source) *avroRows {
	rows := &avroRows{stream: &stream{file: file, size: src.Size}, want: src.Rows}
	var in io.Reader = rows.stream
	if src.Remote {
		in = bufio.NewReaderSize(in, int(min(src.Size, remoteReadBytes)))
	}
	rows.Reader = avro.NewReader(in, src.Size)
	return rows
}

// copyTo has shred stage every record in out.
func (r *avroRows) copyTo(ctx context.Context, out *Writer, shred shredFunc) error {
	var total int64
	for more := true; more; {
		if err := ctx.Err(); err != nil {
			return err
		}
		rows := 0
		for bytes := 0; rows < convertRows && bytes < convertBytes; rows++ {
			if more = r.Next(); !more {
				break
			}
			shred(0)
			bytes += r.RecordBytes()
		}
		if err := r.failure(); err != nil {
			return err
		}
		total += int64(rows)
		if err := out.addStaged(rows); err != nil {
			return err
		}
	}

	// An Avro file has no end mark, so only this count shows that it has lost no block.
	if total != r.want {
		return damaged("it holds %d rows, and its manifest counts %d", total, r.want)
	}
	return nil
}

// failure returns the first error. The reader takes a read that failed for the end of the file, which would pass a
// fault of the network off as damage.
func (r *avroRows) failure() error {
	err := r.Err()
	switch {
	case r.stream.err != nil:
		return r.stream.err
	case err == nil || errors.Is(err, fault.ErrUnsupported):
		return err
	default:
		return damaged("%w", err)
	}
}

// A stream reads a File from front to back, and remembers why it could not.
type stream struct {
	file         File
	offset, size int64
	err          error
}

func (s *stream) Read(p []byte) (int, error) {
	if s.offset >= s.size {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), s.size-s.offset)]
	if err := column.ReadFull(s.file, p, s.offset); err != nil {
		s.err = err
		return 0, err
	}
	s.offset += int64(len(p))
	return len(p), nil
}

// addStaged encodes rows that the caller has staged itself, and ends the row group if it is full.
func (w *Writer) addStaged(rows int) error {
	w.rows += int64(rows)
	if err := w.encode(); err != nil {
		return err
	}
	if w.encoding.finished+w.encoding.open >= int64(w.opts.groupBytes.n) {
		return w.flush()
	}

	// Asking makes an encoder give up a hopeless dictionary now, and not only after a whole page.
	for i := range w.columns {
		if _, err := w.columns[i].encoder.Plain(); err != nil {
			return err
		}
	}
	return nil
}
