package catalog

import (
	"context"
	"iter"

	"github.com/sinter/sinter/internal/fault"
)

// Parallel is how many questions Ask has open or unread at a time.
const Parallel = 16

// An Answer is what came of one question.
type Answer[Q, A any] struct {
	Of    Q
	Value A
	Err   error
}

// Ask yields the answer to each question, in order, and works a few ahead. One that fails does not stop the rest.
func Ask[Q, A any](ctx context.Context, questions []Q, f func(context.Context, Q) (A, error)) iter.Seq[Answer[Q, A]] {
	return func(yield func(Answer[Q, A]) bool) {
		ctx, cancel := context.WithCancel(ctx)
		var window []chan Answer[Q, A]
		defer func() {
			cancel()
			for _, pending := range window {
				<-pending
			}
		}()
		for next := 0; next < len(questions) || len(window) > 0; {
			for ; next < len(questions) && len(window) < Parallel; next++ {
				a := Answer[Q, A]{Of: questions[next]}
				pending := make(chan Answer[Q, A], 1)
				window = append(window, pending)
				go func() {
					defer func() { pending <- a }()
					defer fault.Recover(&a.Err)
					a.Value, a.Err = f(ctx, a.Of)
				}()
			}
			first := <-window[0]
			window = window[1:]
			if !yield(first) {
				return
			}
		}
	}
}
