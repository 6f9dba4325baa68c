package connect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/procedures"
)

const (
	// longTimeout limits a request that may have to create the session.
	longTimeout = time.Minute
	// shortTimeout limits a request that can be repeated or done without.
	shortTimeout = 5 * time.Second
	// retryDelay is the wait before a request is repeated.
	retryDelay = 250 * time.Millisecond
)

// A session implements procedures.SparkSession.
type session struct {
	*Client
	conn *grpc.ClientConn
	id   uuid.UUID
	// failed is set once a statement has failed. Another worker may own the session by then.
	failed bool
}

// Open returns the session of a job, or with no job a new one. It first stops
// whatever an earlier worker on that job left running.
func (c *Client) Open(ctx context.Context, job string) (procedures.SparkSession, error) {
	conn, err := c.connect()
	if err != nil {
		return nil, fmt.Errorf("cannot reach Spark at %s: %w", c, err)
	}
	s := &session{Client: c, conn: conn, id: uuid.New()}
	if job != "" {
		s.id = uuid.NewSHA1(uuid.NameSpaceURL, []byte("sinter:"+job))
	}
	if err := s.takeOver(ctx); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return s, nil
}

// takeOver interrupts the statements that are running in the session, and waits until they have ended.
func (s *session) takeOver(ctx context.Context) error {
	r, err := s.call(ctx, longTimeout, "Interrupt", fields{"interruptType": "INTERRUPT_TYPE_ALL"})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case mentions(err, "INVALID_HANDLE.SESSION_CLOSED"):
		s.id = uuid.New() // It expired, and its statements ended with it.
	case err != nil:
		return fmt.Errorf(
			"cannot reach Spark at %s: %s; check that Spark Connect runs there, and the URI's use_ssl and token",
			s.Client, s.describe(err))
	}

	for _, id := range r.InterruptedIDs {
		ctx, cancel := context.WithTimeout(ctx, longTimeout)
		_, err := s.follow(ctx, id, "ReattachExecute", fields{})
		cancel()
		if errors.Is(err, fault.ErrUnknownOutcome) {
			return fmt.Errorf("stop the job's earlier attempt: %w", err)
		}
	}
	return nil
}

func mentions(err error, text string) bool {
	return err != nil && strings.Contains(err.Error(), text)
}

func (s *session) Set(ctx context.Context, settings map[string]string) error {
	var pairs []fields
	for key, value := range settings {
		pairs = append(pairs, fields{"key": key, "value": value})
	}
	_, err := s.call(ctx, longTimeout, "Config", fields{"operation": fields{"set": fields{"pairs": pairs}}})
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("set up the session on Spark at %s: %s", s.Client, s.describe(err))
}

func (s *session) Query(ctx context.Context, sql string) (rows [][]string, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	// Closing the stream would not stop the statement, but only hide how it ends. So
	// when ctx ends, the statement is interrupted while its stream stays open.
	listening, stopListening := context.WithCancel(context.WithoutCancel(ctx))
	defer stopListening()
	id := uuid.NewString()
	stopWatching := context.AfterFunc(ctx, func() {
		defer stopListening()
		s.interrupt(listening, id)
	})
	defer stopWatching()

	// The SQL is sent as a relation. As a command, a CALL would run once when it
	// is sent and again when its rows are read.
	batches, err := s.follow(listening, id, "ExecutePlan", fields{
		"plan":           fields{"root": fields{"sql": fields{"query": sql}}},
		"requestOptions": []fields{{"reattachOptions": fields{"reattachable": true}}},
	})
	if err != nil {
		s.failed = true
		if ctx.Err() != nil && !errors.Is(err, fault.ErrUnknownOutcome) {
			return nil, ctx.Err()
		}
		return nil, err
	}
	defer fault.Recover(&err)
	return decodeRows(batches)
}

// interrupt asks Spark to stop an operation until ctx ends. It asks over and over,
// because a request may arrive before the operation that it names.
func (s *session) interrupt(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, longTimeout)
	defer cancel()
	request := fields{"interruptType": "INTERRUPT_TYPE_OPERATION_ID", "operationId": id}
	for ctx.Err() == nil {
		// Only the operation's own stream tells whether it has ended.
		_, _ = s.call(ctx, shortTimeout, "Interrupt", request)
		_ = retry.Sleep(ctx, retryDelay)
	}
}

// follow reads an operation's Arrow batches to its end. It opens the first stream with
// method and request, and attaches to the operation again whenever a stream ends early.
func (s *session) follow(ctx context.Context, id, method string, request fields) ([][]byte, error) {
	var (
		batches     [][]byte
		complete    bool
		silentSince time.Time // zero while the server is heard from
	)
	request["operationId"] = id
	reattach := fields{"operationId": id}
	for {
		started := time.Now()
		err := s.stream(ctx, method, request, func(r response) {
			reattach["lastResponseId"] = r.ResponseID
			silentSince = time.Time{}
			if r.ResultComplete != nil {
				complete = true
			}
			if r.ArrowBatch != nil {
				batches = append(batches, r.ArrowBatch.Data)
			}
		})
		// A server that keeps a stream open and then ends it cleanly is alive, even if it sent nothing.
		endedCleanly := errors.Is(err, io.EOF) && time.Since(started) > retryDelay
		if silentSince.IsZero() || endedCleanly {
			silentSince = time.Now()
		}

		switch {
		case complete:
			return batches, nil
		case hidesOutcome(err):
			return nil, s.unknownOutcome(s.describe(err))
		case fromSpark(err):
			return nil, fmt.Errorf("on Spark at %s: %s", s.Client, s.describe(err))
		case ctx.Err() != nil:
			return nil, s.unknownOutcome("it was told to stop, and has not confirmed that")
		case time.Since(silentSince) > s.reconnectTimeout:
			return nil, s.unknownOutcome(s.describe(err))
		}

		_ = retry.Sleep(ctx, retryDelay) // If ctx has ended, the next round reports that.
		method = "ReattachExecute"
		request = reattach
	}
}

// hidesOutcome reports whether Spark says that it has lost the operation, or that
// it cannot itself tell whether the statement committed.
func hidesOutcome(err error) bool {
	return mentions(err, "INVALID_HANDLE.") ||
		mentions(err, "INVALID_CURSOR.") ||
		mentions(err, "Cannot determine whether the commit was successful")
}

func (s *session) unknownOutcome(why string) error {
	return fault.Errorf(fault.ErrUnknownOutcome, "lost track of the statement on Spark at %s: %s", s.Client, why)
}

// Close leaves a failed session to expire, since releasing it would stop the
// statement of a worker that has taken the job over.
func (s *session) Close(ctx context.Context) {
	if !s.failed {
		// If this fails, the session expires too.
		_, _ = s.call(ctx, shortTimeout, "ReleaseSession", fields{"allowReconnect": true})
	}
	_ = s.conn.Close() // It fails only if it is closed already.
}
