package peers

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"syscall"
)

// A Process is a running sinter command.
type Process struct {
	cmd    *exec.Cmd
	log    logBuffer
	done   chan struct{} // closed when the process closes its log
	killed bool
}

// startProcess starts sinter, and waits for a line of its log to match ready. It also returns
// the match and its groups.
func startProcess(
	ctx context.Context, ready *regexp.Regexp, binary string, args []string,
) (*Process, []string, error) {
	p := &Process{cmd: exec.Command(binary, args...), done: make(chan struct{})}
	p.cmd.Env = environ()
	stderr, err := p.cmd.StderrPipe()
	if err != nil {
		return nil, nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, nil, fmt.Errorf("start sinter (`make build` makes it): %w", err)
	}

	found := make(chan []string, 1)
	go p.watch(stderr, ready, found)
	select {
	case match := <-found:
		return p, match, nil
	case <-p.done:
		err = errors.New("sinter exited before it was ready")
	case <-ctx.Done():
		err = ctx.Err()
	}
	return nil, nil, errors.Join(err, p.Close())
}

// watch copies the process's log to p.log, and sends the first match of ready to found.
func (p *Process) watch(stderr io.Reader, ready *regexp.Regexp, found chan<- []string) {
	defer close(p.done)
	logged := io.TeeReader(stderr, &p.log)
	lines := bufio.NewScanner(logged)
	for lines.Scan() {
		if match := ready.FindStringSubmatch(lines.Text()); match != nil {
			found <- match
			break
		}
	}
	_, _ = io.Copy(io.Discard, logged) // Close reports how the process ended.
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns the end of what the process has logged.
func (p *Process) Log() string { return p.log.String() }

// Kill ends the process with SIGKILL, and waits until it is gone. It fails if the process had already ended.
func (p *Process) Kill() error {
	if err := p.cmd.Process.Kill(); err != nil {
		return err
	}
	<-p.done
	p.killed = true
	var exit *exec.ExitError
	if err := p.cmd.Wait(); !errors.As(err, &exit) || exit.Exited() {
		return fmt.Errorf("sinter had ended before it was killed: %s\n%s", p.cmd.ProcessState, &p.log)
	}
	return nil
}

// Close stops a process that was not killed, and fails unless it was still
// running and exits cleanly.
func (p *Process) Close() error {
	if p.killed {
		return nil
	}
	signalErr := p.cmd.Process.Signal(syscall.SIGTERM)
	<-p.done
	if err := errors.Join(signalErr, p.cmd.Wait()); err != nil {
		return fmt.Errorf("sinter: %w\n%s", err, &p.log)
	}
	return nil
}
