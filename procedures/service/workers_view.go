package service

import (
	"context"
	"iter"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures"
)

func (s *Service) workersView() View {
	return View{
		Name: "workers",
		Columns: []procedures.Column{
			{Name: "id", Type: procedures.Long},
			{Name: "role", Type: procedures.String},
			{Name: "host", Type: procedures.String},
			{Name: "pid", Type: procedures.Long},
			{Name: "started_at", Type: procedures.Timestamp},
			{Name: "last_seen_at", Type: procedures.Timestamp},
			{Name: "slots", Type: procedures.Long},
			{Name: "running_jobs", Type: procedures.Long},
		},
		Rows: s.workerRows,
	}
}

func (s *Service) workerRows(ctx context.Context, _ ...string) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		if !accounts.From(ctx).Can(accounts.Select, accounts.Object{}) {
			return
		}
		workers, err := s.queue.Workers(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		for _, w := range workers {
			row := []any{
				w.ID, string(w.Role), w.Host, int64(w.PID),
				w.Started.Time, w.Seen.Time,
				int64(w.Slots), int64(w.Running),
			}
			if !yield(row, nil) {
				return
			}
		}
	}
}
