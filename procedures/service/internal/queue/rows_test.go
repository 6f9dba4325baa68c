package queue

import (
	"context"
	"errors"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/procedures"
)

// streaming returns a runner whose result has so many rows, and then ends with an error, which may be nil.
func streaming(rows int, end error) Runner {
	more := func(_ context.Context, visit func([]any) error) error {
		for i := range rows {
			if err := visit([]any{strconv.Itoa(i)}); err != nil {
				return err
			}
		}
		return end
	}
	return func(context.Context, Job, func(procedures.Event)) (procedures.Result, error) {
		return procedures.Result{More: more}, nil
	}
}

func TestStreamedRowsReachTheStatement(t *testing.T) {
	for name, c := range map[string]struct {
		sameProcess bool
		run         Runner
		rows        int
		warning     string
	}{
		"all, in the same process":   {true, streaming(mostStoredRows+1, nil), mostStoredRows + 1, ""},
		"all that can be stored":     {false, streaming(mostStoredRows, nil), mostStoredRows, ""},
		"more than can be stored":    {false, streaming(mostStoredRows+1, nil), mostStoredRows, "at most 100000"},
		"a stream that is cut short": {false, streaming(2, errors.New("bad disk")), 2, "bad disk"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &site{T: t, location: t.TempDir()}
			waiter, _ := s.work(Compactor, slots(1), c.run)
			if !c.sameProcess {
				waiter = s.open(Client)
			}
			ended, err := waiter.Await(t.Context(), job("t"), hang, func(procedures.Event) {})
			require.NoError(t, err)
			require.Empty(t, waiter.handed)
			r, err := ended.Answer([]procedures.Column{{Name: "n", Type: procedures.String}})
			require.NoError(t, err)

			rows := 0
			require.NoError(t, r.EachRow(t.Context(), func(row []any) error {
				require.Equal(t, strconv.Itoa(rows), row[0])
				rows++
				return nil
			}))
			require.Equal(t, c.rows, rows)
			if c.warning == "" {
				require.Empty(t, r.Warnings)
				return
			}
			require.Len(t, r.Warnings, 1)
			require.Contains(t, r.Warnings[0], c.warning)
		})
	}
}
