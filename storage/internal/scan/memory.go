package scan

import (
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/prefetch"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

const (
	valueBytes = 64      // about what a value takes, as a column or in a row
	mostRows   = 1 << 20 // More change nothing, and a manifest's numbers may be absurd.
)

// ColumnBytes estimates the memory for reading one column of so many rows.
func ColumnBytes(rows int64) int64 {
	const (
		leastBytes = 2 << 10 // a column's metadata and reader
		mostBytes  = 2 << 20 // a page and a dictionary of the usual size
	)
	return min(leastBytes+min(max(rows, 0), mostRows)*valueBytes, mostBytes)
}

// need estimates the memory for reading so many columns of one part of a data file. It goes by
// the manifest alone, because an open file takes memory already.
func need(dataFile *snapshot.File, parts, columns int) prefetch.Need {
	rows := min(max(dataFile.Rows, 0)/int64(parts), mostRows)
	whole := min(max(dataFile.Entry.Size, 0), kernel.ReadWholeBytes)
	return prefetch.Need{
		Buffers: whole + int64(columns)*ColumnBytes(rows),
		Results: rows * int64(columns+1) * valueBytes,
	}
}
