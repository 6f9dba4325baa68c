package metastore

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"

	"github.com/sinter/sinter/internal/fault"
)

const (
	connectTimeout = 10 * time.Second
	// grace is how long a cancelled statement still waits for the answer to a write.
	grace = 10 * time.Second
)

var (
	// errUnsent says that a call never reached a server, so it has had no effect.
	errUnsent = errors.New("the request was not sent")
	// errBroken says that a call got no answer, so it may have had its effect.
	errBroken = errors.New("the connection broke")
)

// A conn is a connection to one server, for one call at a time.
type conn struct {
	*hms.ThriftHiveMetastoreClient
	socket  net.Conn
	address string
}

// A pool has a few connections to whichever of a metastore's servers answer.
type pool struct {
	addresses []string
	user      string
	timeout   time.Duration // of one call
	slots     chan struct{} // has a value for each call that is under way

	mu     sync.Mutex
	idle   []*conn
	first  int // the index of the address to try first
	closed bool
}

// A call uses a connection until it returns.
type call func(ctx context.Context, c *conn) error

// size returns how many calls can be under way at once.
func (p *pool) size() int { return cap(p.slots) }

// read makes a call that is safe to repeat. If the connection breaks, it tries another.
func (p *pool) read(ctx context.Context, f call) error {
	for try := 0; ; try++ {
		err := p.use(ctx, f)
		if !errors.Is(err, errBroken) || try > len(p.addresses) {
			return err
		}
	}
}

// write makes a call once. If ctx ends meanwhile, it still waits a while for the
// answer, without which the outcome would be unknown.
func (p *pool) write(ctx context.Context, f call) error {
	if err := ctx.Err(); err != nil {
		return fault.Errorf(errUnsent, "%w", err)
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	return p.use(ctx, f)
}

// withGrace returns a context that ends a grace period after ctx does.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return late, func() {
		stop()
		cancel()
	}
}

// use makes a call once, on a connection from the pool.
func (p *pool) use(ctx context.Context, f call) error {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return fault.Errorf(errUnsent, "%w", ctx.Err())
	}
	c, err := p.take(ctx)
	if err != nil {
		return fault.Errorf(errUnsent, "%w", err)
	}

	usable, err := c.run(ctx, p.timeout, f)
	switch {
	case usable:
		p.put(c)
		return err
	case err == nil || answered(err):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	}
	p.failOver(c.address)
	return fault.Errorf(errBroken, "the Hive Metastore at %s did not answer: %w", c.address, err)
}

// run makes a call, and closes the connection unless it can serve another.
func (c *conn) run(ctx context.Context, timeout time.Duration, f call) (usable bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no reply in %s", timeout))
	defer cancel()

	// Closing the socket is the only way to interrupt a Thrift call.
	stop := context.AfterFunc(ctx, func() { _ = c.socket.Close() })
	err = c.callSafely(ctx, f)
	interrupted := !stop()

	// Without a whole reply, the next call would read the rest of this one's.
	gotReply := err == nil || answered(err)
	if gotReply && !interrupted {
		return true, err
	}
	_ = c.socket.Close()
	if !gotReply && interrupted {
		return false, context.Cause(ctx)
	}
	return false, err
}

// callSafely turns a panic in decoding the reply into an error.
func (c *conn) callSafely(ctx context.Context, f call) (err error) {
	defer fault.Recover(&err)
	return f(ctx, c)
}

// take returns an idle connection, or else a new one to the first server that answers.
func (p *pool) take(ctx context.Context) (*conn, error) {
	p.mu.Lock()
	c := p.popIdle()
	first := p.first
	closed := p.closed
	p.mu.Unlock()
	if c != nil {
		return c, nil
	}
	if closed {
		return nil, errors.New("the catalog is closed")
	}

	var failures []string
	for i := range p.addresses {
		address := p.addresses[(first+i)%len(p.addresses)]
		c, err := p.dial(ctx, address)
		if err == nil {
			return c, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		p.failOver(address)
		failures = append(failures, err.Error())
	}
	return nil, errors.New(strings.Join(failures, "; "))
}

// popIdle returns the connection that was used last, or nil if none is idle. p.mu must be held.
func (p *pool) popIdle() *conn {
	if len(p.idle) == 0 {
		return nil
	}
	last := len(p.idle) - 1
	c := p.idle[last]
	p.idle = p.idle[:last]
	return c
}

// dial connects and names the user, which also shows that the server is a metastore.
func (p *pool) dial(ctx context.Context, address string) (*conn, error) {
	timeout := min(connectTimeout, p.timeout)
	dialer := net.Dialer{Timeout: timeout}
	socket, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the Hive Metastore at %s (%w); "+
			"check the catalog's URI, and that the metastore is running", address, err)
	}

	config := &thrift.TConfiguration{TBinaryStrictRead: thrift.BoolPtr(true)}
	protocol := thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportRW(socket), config)
	client := hms.NewThriftHiveMetastoreClient(thrift.NewTStandardClient(protocol, protocol))
	c := &conn{ThriftHiveMetastoreClient: client, socket: socket, address: address}

	usable, err := c.run(ctx, timeout, func(ctx context.Context, c *conn) error {
		_, err := c.SetUgi(ctx, p.user, []string{})
		return err
	})
	if usable && !unknownMethod(err) {
		return c, nil // A server may refuse the user's name and still serve.
	}
	_ = socket.Close()
	return nil, fmt.Errorf("%s does not answer as a Hive Metastore on plain Thrift (%w); "+
		"check the port, usually 9083; %s", address, err, onlyPlain)
}

// put returns a connection to the pool.
func (p *pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		_ = c.socket.Close()
		return
	}
	p.idle = append(p.idle, c)
}

// failOver turns to the server after one that has failed. It closes the idle
// connections, which have probably failed with it.
func (p *pool) failOver(address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.addresses[p.first] == address {
		p.first = (p.first + 1) % len(p.addresses)
	}
	p.closeIdle()
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.closeIdle()
}

// closeIdle closes the idle connections. p.mu must be held.
func (p *pool) closeIdle() {
	for _, c := range p.idle {
		_ = c.socket.Close()
	}
	p.idle = nil
}
