package peers

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
)

// A listener is a server that logs "listening on ADDRESS", and runs until its standard
// input ends. That way it cannot outlive a test that dies.
type listener struct {
	Address string // 127.0.0.1:PORT

	name  string
	cmd   *exec.Cmd
	stdin io.Closer
	log   logBuffer
	done  chan struct{} // closed when the log ends
}

// listen starts a server in dir, and returns once it listens. The name is for errors.
func listen(ctx context.Context, name, dir string, cmd *exec.Cmd) (*listener, error) {
	l := &listener{name: name, cmd: cmd, done: make(chan struct{})}
	cmd.Dir = dir
	cmd.Env = environ()
	cmd.Stdout = &l.log
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	l.stdin, err = cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}

	// If the context ends while we wait, killing the server ends its log. Close then reports it.
	stop := context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })
	defer stop()
	logged := io.TeeReader(stderr, &l.log)
	lines := bufio.NewScanner(logged)
	ready := false
	for !ready && lines.Scan() {
		l.Address, ready = strings.CutPrefix(lines.Text(), "listening on ")
	}

	go func() {
		defer close(l.done)
		_, _ = io.Copy(io.Discard, logged) // Close reports how the process ended.
	}()
	if !ready {
		return nil, errors.Join(fmt.Errorf("%s exited before it listened", name), l.Close())
	}
	return l, nil
}

// Close stops the server.
func (l *listener) Close() error {
	closeErr := l.stdin.Close()
	<-l.done
	if err := errors.Join(closeErr, l.cmd.Wait()); err != nil {
		return fmt.Errorf("%s: %w\n%s", l.name, err, &l.log)
	}
	return nil
}
