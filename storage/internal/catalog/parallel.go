package catalog

import (
	"context"
	"iter"

	"github.com/sinter/sinter/internal/fault"
)

// Parallel is how many calls Ask has running or unread at a time.
const Parallel = 16

// An Answer is the result of one of Ask's calls.
type Answer[Q, A any] struct {
	Of    Q // the question
	Value A
	Err   error
}

// Ask calls f for each question, several at a time, and yields the answers in the
// order of the questions. A call that fails does not stop the rest.
func Ask[Q, A any](ctx context.Context, questions []Q, f func(context.Context, Q) (A, error)) iter.Seq[Answer[Q, A]] {
	return func(yield func(Answer[Q, A]) bool) {
		ctx, cancel := context.WithCancel(ctx)
		var pending []<-chan Answer[Q, A]
		defer func() {
			cancel()
			for _, answer := range pending {
				<-answer
			}
		}()

		unasked := questions
		for len(unasked) > 0 || len(pending) > 0 {
			for len(unasked) > 0 && len(pending) < Parallel {
				pending = append(pending, askAsync(ctx, unasked[0], f))
				unasked = unasked[1:]
			}
			answer := <-pending[0]
			pending = pending[1:]
			if !yield(answer) {
				return
			}
		}
	}
}

// askAsync calls f on a new goroutine, and returns the channel that will get its answer.
func askAsync[Q, A any](ctx context.Context, question Q, f func(context.Context, Q) (A, error)) <-chan Answer[Q, A] {
	done := make(chan Answer[Q, A], 1)
	go func() {
		a := Answer[Q, A]{Of: question}
		defer func() { done <- a }()
		defer fault.Recover(&a.Err)
		a.Value, a.Err = f(ctx, question)
	}()
	return done
}
