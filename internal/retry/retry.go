// Package retry says how long to wait before trying something again.
//
// It runs no loop of its own. Only the caller knows whether an operation is safe
// to repeat and when to give up, so a typical use is:
//
//	backoff := retry.Backoff{First: 50 * time.Millisecond, Max: time.Second, Jitter: retry.HalfJitter}
//	for n := 0; ; n++ {
//		err := send()
//		if !temporary(err) || n == maxRetries {
//			return err
//		}
//		if err := retry.Sleep(ctx, backoff.Delay(n)); err != nil {
//			return err
//		}
//	}
package retry

import (
	"context"
	"math"
	"math/rand/v2"
	"time"
)

// A Backoff is a series of delays that grow exponentially up to a limit.
type Backoff struct {
	// First is the delay before the first retry.
	First time.Duration
	// Max is the delay at which the growth stops. It must be set.
	Max time.Duration
	// Factor is how many times longer each delay is than the last. Zero means 2.
	Factor float64
	// Jitter says how much of each delay is random.
	Jitter Jitter
}

// Jitter shortens a delay at random, so that clients which failed together do
// not all try again together.
type Jitter int

const (
	// NoJitter leaves the delay as it is.
	NoJitter Jitter = iota
	// HalfJitter picks a time between half of the delay and the whole.
	HalfJitter
	// FullJitter picks a time between zero and the delay.
	FullJitter
	// JitterAboveFirst picks a time between Backoff.First and the delay.
	JitterAboveFirst
)

// Delay returns how long to wait before retry n, counting from 0. Before jitter,
// that is First multiplied n times by Factor, or Max if that is less.
func (b Backoff) Delay(n int) time.Duration {
	delay := b.grow(n)
	switch b.Jitter {
	case HalfJitter:
		return between(delay/2, delay)
	case FullJitter:
		return between(0, delay)
	case JitterAboveFirst:
		return between(b.First, delay)
	default:
		return delay
	}
}

// grow returns the delay before retry n without jitter.
func (b Backoff) grow(n int) time.Duration {
	if b.First <= 0 {
		return 0
	}
	factor := b.Factor
	if factor == 0 {
		factor = 2
	}

	// A float grows to infinity, where an integer would overflow.
	delay := float64(b.First) * math.Pow(factor, float64(n))
	if delay >= float64(b.Max) {
		return b.Max
	}
	return time.Duration(delay)
}

// between returns a random duration in [low, high), or low if that range is empty.
func between(low, high time.Duration) time.Duration {
	if high <= low {
		return low
	}
	return low + rand.N(high-low)
}

// Sleep waits for d. If ctx ends first, it returns the context's error.
func Sleep(ctx context.Context, d time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
