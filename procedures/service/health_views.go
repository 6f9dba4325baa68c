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

// healthColumns returns a view's own columns between table_name and the advice.
// They are NULL for a table that cannot be read.
func healthColumns(own ...procedures.Column) []procedures.Column {
	for i := range own {
		own[i].Nullable = true
	}
	return slices.Concat([]procedures.Column{{Name: "table_name", Type: procedures.String}}, own, []procedures.Column{
		{Name: "recommendation", Type: procedures.String, Nullable: true},
		{Name: "problem", Type: procedures.String, Nullable: true},
	})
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
	return View{
		Name: "table_health",
		Columns: healthColumns(append(fileColumns(),
			procedures.Column{Name: "snapshots", Type: procedures.Long},
			procedures.Column{Name: "manifests", Type: procedures.Long},
			procedures.Column{Name: "last_compacted_at", Type: procedures.Timestamp})...),
		Rows: func(ctx context.Context, only ...string) iter.Seq2[[]any, error] {
			return asRows(s.Health(ctx, only...), healthRow)
		},
	}
}

// TableHealth is what the service knows of a table.
type TableHealth struct {
	Name          storage.Name
	Health        *procedures.Health // nil if the table cannot be read; shared, so not to be changed
	LastCompacted time.Time          // zero if the history has no compaction
	// Advice is the statement to run, and Problem why the table is paused, backs off or cannot be read.
	Advice, Problem string
	// Hold says what maintenance leaves undone for the sake of another engine.
	Hold string
}

// Health yields the tables that the user may read, or those of them whose Name.String
// is among only, in order of name. It reads those that have changed since the last call.
func (s *Service) Health(ctx context.Context, only ...string) iter.Seq2[TableHealth, error] {
	compacted, err := s.queue.LastCompacted(ctx)
	if err != nil {
		return func(yield func(TableHealth, error) bool) { yield(TableHealth{}, err) }
	}
	return eachTable(ctx, s, only, func(t subject) []TableHealth {
		h := TableHealth{Name: t.name, LastCompacted: compacted[t.name]}
		switch facts, err := s.facts(ctx, t, true); {
		case absent(err):
			return nil
		case err != nil:
			h.Advice = diagnosis(t.name, err)
			h.Problem = err.Error()
		default:
			t.record.Identify(facts.uuid)
			h.Health = facts.health
			h.Advice = facts.health.Recommendation
			h.Problem = t.record.Hold(s.now(), policy.Activities()...)
			h.Hold = joinTexts(facts.holds.Audit, facts.holds.History)
			if t.record.Paused != "" {
				h.Advice = diagnosis(t.name, storage.ErrDamaged)
			}
		}
		return []TableHealth{h}
	})
}

func healthRow(t TableHealth) []any {
	counts := make([]any, 6)
	if h := t.Health; h != nil {
		counts = []any{int64(h.DataFiles), int64(h.SmallFiles), int64(h.DeleteFiles), h.TotalBytes, int64(h.Snapshots), int64(h.Manifests)}
	}
	return slices.Concat([]any{t.Name.String()}, counts, []any{nullUnless(!t.LastCompacted.IsZero(), t.LastCompacted), textOrNull(t.Advice), textOrNull(joinTexts(t.Problem, t.Hold))})
}

// joinTexts joins those that are not empty.
func joinTexts(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "; ")
}

func (s *Service) partitionHealthView() View {
	return View{
		Name:    "partition_health",
		Columns: healthColumns(append([]procedures.Column{{Name: "partition", Type: procedures.String}}, fileColumns()...)...),
		Rows: func(ctx context.Context, only ...string) iter.Seq2[[]any, error] {
			return eachTable(ctx, s, only, func(t subject) [][]any { return s.partitionHealth(ctx, t) })
		},
	}
}

func (s *Service) partitionHealth(ctx context.Context, t subject) (rows [][]any) {
	facts, err := s.facts(ctx, t, true)
	if absent(err) {
		return nil
	} else if err != nil {
		return [][]any{{t.name.String(), nil, nil, nil, nil, nil, diagnosis(t.name, err), err.Error()}}
	}
	for _, p := range facts.health.Partitions {
		rows = append(rows, []any{
			t.name.String(), p.Partition, int64(p.DataFiles), int64(p.SmallFiles), int64(p.DeleteFiles), p.TotalBytes, textOrNull(p.Recommendation), nil,
		})
	}
	return rows
}

// diagnosis returns the statement that says more of why a table cannot be assessed.
func diagnosis(name storage.Name, err error) string {
	if errors.Is(err, storage.ErrInvalid) {
		return "SELECT * FROM sinter.policies WHERE table_name = " + sqltext.String(name.String())
	}
	return "CALL check_table(" + quoteTarget(policy.Target(name)) + ")"
}
