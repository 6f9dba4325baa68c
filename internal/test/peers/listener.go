package peers

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
)

// A listener is a server that logs "listening on ADDRESS", and runs until its
// input ends. So it cannot outlive a test that dies.
type listener struct {
	Address string // 127.0.0.1:PORT

	name  string
	cmd   *exec.Cmd
	stdin io.Closer
	log   logBuffer
	done  chan struct{} // closed when the log ends
}

func listen(ctx context.Context, name, dir string, cmd *exec.Cmd) (*listener, error) {
	l := &listener{name: name, cmd: cmd, done: make(chan struct{})}
	cmd.Dir = dir
	cmd.Env = environ()
	cmd.Stdout = &l.log
	stderr, errLog := cmd.StderrPipe()
	stdin, errIn := cmd.StdinPipe()
	if err := cmp.Or(errLog, errIn); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })() // Close reports it.
	l.stdin = stdin
	logged := io.TeeReader(stderr, &l.log)
	ready := false
	for lines := bufio.NewScanner(logged); !ready && lines.Scan(); {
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
	err := l.stdin.Close()
	<-l.done
	if err = errors.Join(err, l.cmd.Wait()); err != nil {
		return fmt.Errorf("%s: %w\n%s", l.name, err, &l.log)
	}
	return nil
}
