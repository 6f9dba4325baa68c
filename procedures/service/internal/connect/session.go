package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
)

const (
	// slow is the limit of a request that may have to create the session.
	slow = time.Minute
	// brief is the limit of a request that can be repeated or done without.
	brief = 5 * time.Second
	pause = 250 * time.Millisecond
)

type session struct {
	*Client
	conn *grpc.ClientConn
	id   uuid.UUID
	// failed is set once a statement has. Another worker may own the session by then.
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

func (s *session) takeOver(ctx context.Context) error {
	r, err := s.call(ctx, slow, "Interrupt", fields{"interruptType": "INTERRUPT_TYPE_ALL"})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case mentions(err, "INVALID_HANDLE.SESSION_CLOSED"):
		s.id = uuid.New() // It expired, and its statements ended with it.
	case err != nil:
		return fmt.Errorf("cannot reach Spark at %s: %s; check that Spark Connect runs there, and the URI's use_ssl and token", s.Client, s.describe(err))
	}
	for _, id := range r.InterruptedIDs {
		ctx, cancel := context.WithTimeout(ctx, slow)
		_, err := s.follow(ctx, id, "ReattachExecute", fields{})
		cancel()
		if errors.Is(err, fault.ErrUnknownOutcome) {
			return fmt.Errorf("stop the job's earlier attempt: %w", err)
		}
	}
	return nil
}

func mentions(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

func (s *session) Set(ctx context.Context, settings map[string]string) error {
	var pairs []fields
	for key, value := range settings {
		pairs = append(pairs, fields{"key": key, "value": value})
	}
	if _, err := s.call(ctx, slow, "Config", fields{"operation": fields{"set": fields{"pairs": pairs}}}); err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("set up the session on Spark at %s: %s", s.Client, s.describe(err)))
	}
	return nil
}

func (s *session) Query(ctx context.Context, sql string) (rows [][]string, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// Hanging up would not stop the statement, only our hearing how it ends.
	listening, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	id := uuid.NewString()
	defer context.AfterFunc(ctx, func() {
		defer hangUp()
		s.interrupt(listening, id)
	})()
	// As a command, a CALL would run once when sent and again when its rows are read.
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

// interrupt asks over and over, since a request may overtake the operation that it names.
func (s *session) interrupt(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, slow)
	defer cancel()
	for ctx.Err() == nil {
		// Only the operation's own stream tells whether it has ended.
		_, _ = s.call(ctx, brief, "Interrupt", fields{"interruptType": "INTERRUPT_TYPE_OPERATION_ID", "operationId": id})
		sleep(ctx)
	}
}

func sleep(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
}

// follow reads an operation's Arrow batches to its end, over as many streams as that takes.
func (s *session) follow(ctx context.Context, id, method string, request fields) (batches [][]byte, _ error) {
	var (
		resume   = fields{"operationId": id}
		complete bool
		lost     time.Time // zero while the server is heard from
	)
	for request["operationId"] = id; ; method, request = "ReattachExecute", resume {
		started := time.Now()
		err := s.stream(ctx, method, request, func(r response) {
			resume["lastResponseId"] = r.ResponseID
			complete = complete || r.ResultComplete != nil
			lost = time.Time{}
			if r.ArrowBatch != nil {
				batches = append(batches, r.ArrowBatch.Data)
			}
		})
		if lost.IsZero() || errors.Is(err, io.EOF) && time.Since(started) > pause {
			lost = time.Now()
		}
		switch {
		case complete:
			return batches, nil
		case mentions(err, "INVALID_HANDLE."), mentions(err, "INVALID_CURSOR."), mentions(err, "Cannot determine whether the commit was successful"):
			return nil, s.unknown(s.describe(err))
		case fromSpark(err):
			return nil, fmt.Errorf("on Spark at %s: %s", s.Client, s.describe(err))
		case ctx.Err() != nil:
			return nil, s.unknown("it was told to stop, and has not confirmed that")
		case time.Since(lost) > s.patience:
			return nil, s.unknown(s.describe(err))
		}
		sleep(ctx)
	}
}

func (s *session) unknown(why string) error {
	return fault.Errorf(fault.ErrUnknownOutcome, "lost track of the statement on Spark at %s: %s", s.Client, why)
}

// Close leaves a failed session to expire, since releasing it would stop the
// statement of a worker that has taken the job over.
func (s *session) Close(ctx context.Context) {
	if !s.failed {
		// If this fails, the session expires too.
		_, _ = s.call(ctx, brief, "ReleaseSession", fields{"allowReconnect": true})
	}
	_ = s.conn.Close() // It fails only if it is closed already.
}
