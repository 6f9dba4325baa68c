package scan

import (
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/prefetch"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// need estimates the memory for reading so many columns of one part of a data file. It goes by
// the manifest alone, because an open file takes memory already.
func need(dataFile *snapshot.File, parts, columns int) prefetch.Need {
	const (
		valueBytes = 64      // about what a value takes, as a column or in a row
		leastBytes = 2 << 10 // a column's metadata and reader
		mostBytes  = 2 << 20 // a page and a dictionary of the usual size
		mostRows   = 1 << 20 // More change nothing, and a manifest's numbers may be absurd.
	)
	rows := min(max(dataFile.Rows, 0)/int64(parts), mostRows)
	whole := min(max(dataFile.Entry.Size, 0), kernel.ReadWholeBytes)
	column := min(leastBytes+rows*valueBytes, mostBytes)
	return prefetch.Need{
		Buffers: whole + int64(columns)*column,
		Results: rows * int64(columns+1) * valueBytes,
	}
}
