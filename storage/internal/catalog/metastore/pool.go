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
	errUnsent = errors.New("the request was not sent")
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
	slots     chan struct{}

	mu     sync.Mutex
	idle   []*conn
	first  int // the address to try first
	closed bool
}

// A call uses a connection until it returns.
type call func(ctx context.Context, c *conn) error

// read makes a call that can safely be repeated, on another connection if one breaks.
func (p *pool) read(ctx context.Context, f call) error {
	for try := 0; ; try++ {
		err := p.use(ctx, f)
		if !errors.Is(err, errBroken) || try > len(p.addresses) {
			return err
		}
	}
}

// write makes a call once, and is slow to give up on its answer.
func (p *pool) write(ctx context.Context, f call) error {
	if err := ctx.Err(); err != nil {
		return fault.Errorf(errUnsent, "%w", err)
	}
	ctx, cancel := linger(ctx)
	defer cancel()
	return p.use(ctx, f)
}

// linger returns a context that ends a while after ctx does.
func linger(ctx context.Context) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return late, func() { stop(); cancel() }
}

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
	p.forsake(c.address)
	return fault.Errorf(errBroken, "the Hive Metastore at %s did not answer: %w", c.address, err)
}

// run makes a call, and closes the connection unless it can serve another.
func (c *conn) run(ctx context.Context, timeout time.Duration, f call) (usable bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no reply in %s", timeout))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = c.socket.Close() })
	func() {
		defer fault.Recover(&err)
		err = f(ctx, c)
	}()
	inStep := err == nil || answered(err)
	open := stop()
	if !inStep && !open {
		err = context.Cause(ctx)
	}
	usable = inStep && open
	if !usable {
		_ = c.socket.Close()
	}
	return usable, err
}

func (p *pool) take(ctx context.Context) (*conn, error) {
	p.mu.Lock()
	first := p.first
	closed := p.closed
	if n := len(p.idle); n > 0 {
		defer p.mu.Unlock()
		c := p.idle[n-1]
		p.idle = p.idle[:n-1]
		return c, nil
	}
	p.mu.Unlock()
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
		p.forsake(address)
		failures = append(failures, err.Error())
	}
	return nil, errors.New(strings.Join(failures, "; "))
}

// dial connects and names the user, which also shows that the server is a metastore.
func (p *pool) dial(ctx context.Context, address string) (*conn, error) {
	timeout := min(connectTimeout, p.timeout)
	socket, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the Hive Metastore at %s (%w); check the catalog's URI, and that the metastore is running", address, err)
	}
	protocol := thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportRW(socket), &thrift.TConfiguration{TBinaryStrictRead: thrift.BoolPtr(true)})
	c := &conn{hms.NewThriftHiveMetastoreClient(thrift.NewTStandardClient(protocol, protocol)), socket, address}
	usable, err := c.run(ctx, timeout, func(ctx context.Context, c *conn) error {
		_, err := c.SetUgi(ctx, p.user, []string{})
		return err
	})
	if usable && !unknownMethod(err) {
		return c, nil // A server may refuse the name and still serve.
	}
	_ = socket.Close()
	return nil, fmt.Errorf("%s does not answer as a Hive Metastore on plain Thrift (%w); check the port, usually 9083; %s", address, err, onlyPlain)
}

func (p *pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		_ = c.socket.Close()
		return
	}
	p.idle = append(p.idle, c)
}

// forsake turns to the server after one that failed. Idle connections have probably failed with it.
func (p *pool) forsake(address string) {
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

func (p *pool) closeIdle() {
	for _, c := range p.idle {
		_ = c.socket.Close()
	}
	p.idle = nil
}
