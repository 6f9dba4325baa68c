//go:build interop

package places

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/sinter/sinter/internal/test/peers"
)

const binary = "../../../../bin/sinter"

// What the tests have started, for TestMain to stop.
var (
	scratch string
	mu      sync.Mutex
	running []io.Closer
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if scratch, err = os.MkdirTemp("", "sinter-places-"); err != nil {
		return err
	}
	if m.Run() != 0 {
		err = errors.New("tests failed")
	}
	for _, server := range slices.Backward(running) {
		err = errors.Join(err, server.Close())
	}
	return errors.Join(err, os.RemoveAll(scratch))
}

// shared returns a function that starts a server in a new folder, on its first call.
func shared[S io.Closer](start func(ctx context.Context, dir string) (S, error)) func() (S, error) {
	return sync.OnceValues(func() (server S, err error) {
		dir, err := os.MkdirTemp(scratch, "")
		if err == nil {
			server, err = start(context.Background(), dir)
		}
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			running = append(running, server)
		}
		return server, err
	})
}

var theSpark = shared(func(ctx context.Context, dir string) (*peers.Spark, error) {
	return peers.StartQuickSpark(ctx, peers.Warehouse(dir))
})

var theS3 = shared(peers.StartS3)
