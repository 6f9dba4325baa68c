package service

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/policy"
	"github.com/sinter/sinter/storage"
)

// TableHealth is what the service knows of a table.
type TableHealth struct {
	Name storage.Name
	// Health is nil if the table cannot be read. It is shared, and must not be changed.
	Health *procedures.Health
	// LastCompacted is zero if the history has no compaction of the table.
	LastCompacted time.Time
	// Advice is the statement to run, if any.
	Advice string
	// Problem says why the table is paused, backs off or cannot be read.
	Problem string
	// Hold says what maintenance leaves undone for the sake of another engine, or for want of Spark.
	Hold string
}

// Health yields the tables that the user may read, in order of name. If only is given, it
// yields just those whose Name.String is in it. It reads only tables that have changed.
func (s *Service) Health(ctx context.Context, only ...string) iter.Seq2[TableHealth, error] {
	compacted, err := s.queue.LastCompacted(ctx)
	if err != nil {
		return func(yield func(TableHealth, error) bool) { yield(TableHealth{}, err) }
	}
	return eachTable(ctx, s, only, func(t listedTable) []TableHealth {
		facts, err := s.facts(ctx, t, true)
		if isDropped(err) {
			return nil
		}
		h := TableHealth{Name: t.name, LastCompacted: compacted[t.name]}
		if err != nil {
			h.Advice = diagnosis(t.name, err)
			h.Problem = err.Error()
			return []TableHealth{h}
		}

		t.record.Identify(facts.uuid)
		h.Health = facts.health
		h.Advice = facts.health.Recommendation
		h.Problem = t.record.Hold(s.now(), policy.Activities()...)
		h.Hold = joinNonEmpty(facts.holds.Audit, facts.holds.History, facts.health.LeftAlone)
		if t.record.Paused != "" {
			h.Advice = diagnosis(t.name, storage.ErrDamaged)
		}
		return []TableHealth{h}
	})
}

// healthColumns puts a view's own columns between table_name and the advice.
// They are NULL for a table that cannot be read.
func healthColumns(own ...procedures.Column) []procedures.Column {
	columns := []procedures.Column{{Name: "table_name", Type: procedures.String}}
	for _, column := range own {
		column.Nullable = true
		columns = append(columns, column)
	}
	return append(columns,
		procedures.Column{Name: "recommendation", Type: procedures.String, Nullable: true},
		procedures.Column{Name: "problem", Type: procedures.String, Nullable: true},
	)
}

func fileColumns() []procedures.Column {
	return []procedures.Column{
		{Name: "data_files", Type: procedures.Long},
		{Name: "small_files", Type: procedures.Long},
		{Name: "delete_files", Type: procedures.Long},
		{Name: "total_bytes", Type: procedures.Long},
	}
}

func (s *Service) tableHealthView() View {
	own := append(fileColumns(),
		procedures.Column{Name: "snapshots", Type: procedures.Long},
		procedures.Column{Name: "manifests", Type: procedures.Long},
		procedures.Column{Name: "last_compacted_at", Type: procedures.Timestamp},
	)
	return View{
		Name:    "table_health",
		Columns: healthColumns(own...),
		Rows: func(ctx context.Context, only ...string) iter.Seq2[[]any, error] {
			return asRows(s.Health(ctx, only...), healthRow)
		},
	}
}

func healthRow(t TableHealth) []any {
	row := []any{t.Name.String()}
	if h := t.Health; h != nil {
		row = append(row,
			int64(h.DataFiles), int64(h.SmallFiles), int64(h.DeleteFiles), h.TotalBytes,
			int64(h.Snapshots), int64(h.Manifests),
		)
	} else {
		row = append(row, nil, nil, nil, nil, nil, nil)
	}
	return append(row,
		nullUnless(!t.LastCompacted.IsZero(), t.LastCompacted),
		textOrNull(t.Advice),
		textOrNull(joinNonEmpty(t.Problem, t.Hold)),
	)
}

func joinNonEmpty(texts ...string) string {
	texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" })
	return strings.Join(texts, "; ")
}

func (s *Service) partitionHealthView() View {
	own := []procedures.Column{{Name: "partition", Type: procedures.String}}
	own = append(own, fileColumns()...)
	return View{
		Name:    "partition_health",
		Columns: healthColumns(own...),
		Rows:    s.partitionRows,
	}
}

// partitionRows makes each row as it is asked for, since a table may have very many.
func (s *Service) partitionRows(ctx context.Context, only ...string) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		for t, err := range s.Health(ctx, only...) {
			if err != nil {
				yield(nil, err)
				return
			}
			if t.Health == nil {
				if !yield([]any{t.Name.String(), nil, nil, nil, nil, nil, t.Advice, t.Problem}, nil) {
					return
				}
				continue
			}
			for _, p := range t.Health.Partitions {
				if !yield(partitionRow(t.Name, p), nil) {
					return
				}
			}
		}
	}
}

func partitionRow(table storage.Name, p procedures.PartitionHealth) []any {
	return []any{
		table.String(), p.Partition,
		int64(p.DataFiles), int64(p.SmallFiles), int64(p.DeleteFiles), p.TotalBytes,
		textOrNull(p.Recommendation), textOrNull(p.LeftAlone),
	}
}

// diagnosis returns the statement that says more of why a table cannot be assessed.
func diagnosis(name storage.Name, err error) string {
	if errors.Is(err, storage.ErrInvalid) {
		return "SELECT * FROM sinter.policies WHERE table_name = " + sqltext.String(name.String())
	}
	return "CALL check_table(" + quoteTarget(policy.Target(name)) + ")"
}
