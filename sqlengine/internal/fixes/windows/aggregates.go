package windows

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/fixes/aggregate"
)

// aggregateFrames returns an aggregate of each frame of some rows.
func aggregateFrames(ctx *sql.Context, f sql.Expression, rows []sql.Row, frames []span) ([]any, error) {
	if sum, ok := f.(*aggregate.Func); ok && sum.Exact(ctx) {
		return totals(ctx, sum, rows, frames)
	}
	agg, ok := f.(sql.Aggregation)
	if !ok {
		return nil, fault.Errorf(fault.ErrUnsupported, "%s is not supported as a window function", nameOf(f))
	}

	// Frames that shrink towards the last row grow if they are taken backwards.
	shrinks := frames[0].to == len(rows) && frames[len(frames)-1].from > 0
	if !shrinks || slices.Contains([]string{"FIRST", "LAST", "JSON_ARRAYAGG"}, nameOf(f)) {
		return accumulate(ctx, agg, rows, frames)
	}
	mirrored := make([]span, len(frames))
	for i, frame := range frames {
		mirrored[len(frames)-1-i] = span{len(rows) - frame.to, len(rows) - frame.from}
	}
	rows = slices.Clone(rows)
	slices.Reverse(rows)
	values, err := accumulate(ctx, agg, rows, mirrored)
	slices.Reverse(values)
	return values, err
}

func nameOf(f sql.Expression) string {
	if named, ok := f.(sql.FunctionExpression); ok {
		return strings.ToUpper(named.FunctionName())
	}
	return f.String()
}

func totals(ctx *sql.Context, f *aggregate.Func, rows []sql.Row, frames []span) ([]any, error) {
	running, err := f.RunningTotals(ctx, rows)
	if err != nil {
		return nil, err
	}
	values := make([]any, len(frames))
	for i, frame := range frames {
		if values[i], err = running.Between(ctx, frame.from, frame.to); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// accumulate goes on adding rows to one buffer for as long as the frames only grow.
func accumulate(ctx *sql.Context, agg sql.Aggregation, rows []sql.Row, frames []span) ([]any, error) {
	values := make([]any, 0, len(frames))
	for len(values) < len(frames) {
		buffer, err := agg.NewBuffer(ctx)
		if err != nil {
			return nil, err
		}
		grown, err := grow(ctx, buffer, rows, frames[len(values):])
		buffer.Dispose(ctx)
		if err != nil {
			return nil, err
		}
		values = append(values, grown...)
	}
	return values, nil
}

// grow returns the aggregates of the first frame, and of those after it that start at the same row.
func grow(ctx *sql.Context, buffer sql.AggregationBuffer, rows []sql.Row, frames []span) ([]any, error) {
	var values []any
	held := span{frames[0].from, frames[0].from}
	for _, frame := range frames {
		if frame.from != held.from || frame.to < held.to {
			break
		}
		if frame == held && values != nil {
			values = append(values, values[len(values)-1])
			continue
		}
		for ; held.to < frame.to; held.to++ {
			if err := buffer.Update(ctx, rows[held.to]); err != nil {
				return nil, err
			}
		}
		v, err := buffer.Eval(ctx)
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, ctx.Err()
}
