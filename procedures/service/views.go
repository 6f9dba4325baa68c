package service

import (
	"context"
	"iter"
	"slices"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures"
)

// A View is a table of the database "sinter".
type View struct {
	Name    string
	Columns []procedures.Column
	// Rows may save work by leaving out the rows whose table_name is not in only, if any is given.
	Rows func(ctx context.Context, only ...string) iter.Seq2[[]any, error]
}

// Views returns the tables of the database "sinter".
func (s *Service) Views() []View {
	return []View{s.policiesView(), s.tableHealthView(), s.partitionHealthView(), s.jobsView(), s.workersView()}
}

// eachTable yields the rows of the named tables, or else of all, that the user may
// read, in order of name. rows is called for a few tables at a time.
func eachTable[Row any](
	ctx context.Context, s *Service, only []string, rows func(listedTable) []Row,
) iter.Seq2[Row, error] {
	const batchSize = 16
	return func(yield func(Row, error) bool) {
		var none Row
		user, err := accounts.Require(ctx)
		if err != nil {
			yield(none, err)
			return
		}
		tables, err := s.listAllTables(ctx, only)
		if err != nil {
			yield(none, err)
			return
		}
		tables = slices.DeleteFunc(tables, func(t listedTable) bool {
			return !user.Can(accounts.Select, accounts.Object(t.name))
		})

		for batch := range slices.Chunk(tables, batchSize) {
			results := make([][]Row, len(batch))
			err := inParallel(ctx, len(batch), func(i int) { results[i] = rows(batch[i]) })
			if err != nil {
				yield(none, err)
				return
			}
			for _, row := range slices.Concat(results...) {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}

// asRows turns each value into a view's row.
func asRows[T any](values iter.Seq2[T, error], row func(T) []any) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		for v, err := range values {
			if !yield(row(v), err) {
				return
			}
		}
	}
}

// nullUnless returns v if it is known, and otherwise nil, which a view shows as NULL.
func nullUnless(known bool, v any) any {
	if !known {
		return nil
	}
	return v
}

func textOrNull(text string) any { return nullUnless(text != "", text) }
