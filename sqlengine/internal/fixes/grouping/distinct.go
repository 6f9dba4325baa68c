package grouping

import (
	"encoding/binary"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/hash"
	"github.com/zeebo/xxh3"

	"github.com/sinter/sinter/sqlengine/internal/memory"
)

// hashRow hashes each value by itself. The engine's hash of a whole row takes the
// text "<nil>" for NULL, and a zero byte for the end of a value.
func hashRow(ctx *sql.Context, schema sql.Schema, row sql.Row) (uint64, error) {
	hashes := make([]byte, 0, 64)
	for i, v := range row {
		var h uint64 // 0 for NULL
		if v != nil {
			var err error
			columns := schema[min(i, len(schema)):] // The schema may be nil.
			h, err = hash.HashOf(ctx, columns, row[i:i+1])
			if err != nil {
				return 0, err
			}
		}
		hashes = binary.LittleEndian.AppendUint64(hashes, h)
	}
	return xxh3.Hash(hashes), nil
}

// nextHashed returns the next row and its hash.
func nextHashed(ctx *sql.Context, rows sql.RowIter) (sql.Row, uint64, error) {
	row, err := rows.Next(ctx)
	if err != nil {
		return nil, 0, err
	}
	// A scan notices a cancelled query, but rows that come from memory pass through none.
	if err := ctx.Err(); err != nil {
		return nil, 0, err
	}
	id, err := hashRow(ctx, nil, row)
	return row, id, err
}

// A rowSet holds the hashes of the rows that have been seen.
type rowSet struct {
	hashes  map[uint64]struct{}
	holding memory.Holding
}

func newRowSet() *rowSet { return &rowSet{hashes: map[uint64]struct{}{}} }

// distinct passes on the first of each set of equal rows.
func distinct(rows sql.RowIter) sql.RowIter {
	seen := newRowSet()
	return freeOnClose{RowIter: unseenRows{RowIter: rows, seen: seen}, seen: seen}
}

// unseenRows passes on the rows that are not in a set, and adds them to it.
type unseenRows struct {
	sql.RowIter
	seen *rowSet
}

func (u unseenRows) Next(ctx *sql.Context) (sql.Row, error) {
	for {
		row, id, err := nextHashed(ctx, u.RowIter)
		if err != nil {
			return nil, err
		}
		if _, repeated := u.seen.hashes[id]; !repeated {
			u.seen.hashes[id] = struct{}{}
			return row, u.seen.holding.Add(ctx, memory.HashEntry)
		}
	}
}

// freeOnClose gives a set's memory back when its rows are closed.
type freeOnClose struct {
	sql.RowIter
	seen *rowSet
}

func (f freeOnClose) Close(ctx *sql.Context) error {
	f.seen.holding.Free(ctx)
	return f.RowIter.Close(ctx)
}
