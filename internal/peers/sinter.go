package peers

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// Sinter is a running `sinter serve`, reached through Oracle's mysql client. It
// is safe for concurrent use.
type Sinter struct {
	cmd    *exec.Cmd
	log    logBuffer
	done   chan struct{} // closed when the server closes its log
	client string
	port   string
}

var listening = regexp.MustCompile(`listening.*addr=127\.0\.0\.1:(\d+)`)

// StartSinter serves a warehouse on a free port, with any further flags.
func StartSinter(ctx context.Context, binary string, w Warehouse, flags ...string) (*Sinter, error) {
	client, err := Tool("mysql/bin/mysql")
	if err != nil {
		return nil, err
	}
	s := &Sinter{client: client, done: make(chan struct{})}
	s.cmd = exec.Command(binary, append([]string{"serve", "--listen", "127.0.0.1:0", "--warehouse", string(w)}, flags...)...)
	s.cmd.Env = environ()
	stderr, err := s.cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
		return nil, fmt.Errorf("start sinter (`make build` makes it): %w", err)
	}
	port := make(chan string, 1)
	go s.watch(stderr, port)
	select {
	case s.port = <-port:
		return s, nil
	case <-s.done:
		err = errors.New("sinter exited before it listened")
	case <-ctx.Done():
		err = ctx.Err()
	}
	return nil, errors.Join(err, s.Close())
}

func (s *Sinter) watch(stderr io.Reader, port chan<- string) {
	defer close(s.done)
	logged := io.TeeReader(stderr, &s.log)
	for lines := bufio.NewScanner(logged); lines.Scan(); {
		if m := listening.FindStringSubmatch(lines.Text()); m != nil {
			port <- m[1]
			break
		}
	}
	_, _ = io.Copy(io.Discard, logged) // Close reports how the server ended.
}

// Addr returns the server's host and port.
func (s *Sinter) Addr() string { return "127.0.0.1:" + s.port }

// PID returns the server's process id.
func (s *Sinter) PID() int { return s.cmd.Process.Pid }

// Close stops the server, and fails unless it was still running and exits cleanly.
func (s *Sinter) Close() error {
	signalErr := s.cmd.Process.Signal(syscall.SIGTERM)
	<-s.done
	if err := errors.Join(signalErr, s.cmd.Wait()); err != nil {
		return fmt.Errorf("sinter: %w\n%s", err, &s.log)
	}
	return nil
}

// An Answer is what the mysql client printed for a statement.
type Answer struct {
	Result
	Affected int
	Message  string // the OK packet's info, then the notes and warnings
}

// Query runs one statement in a new session. Its error holds the client's own
// words, such as "ERROR 1146 (42S02) ...".
func (s *Sinter) Query(ctx context.Context, sql string) (Answer, error) {
	cmd := exec.CommandContext(ctx, s.client, "--no-defaults", "--protocol=TCP", "--host=127.0.0.1", "--port="+s.port,
		"--user=root", "--default-character-set=utf8mb4", "--batch", "--verbose", "--verbose", "--show-warnings")
	var stderr bytes.Buffer
	cmd.Env, cmd.Stdin, cmd.Stderr = environ(), strings.NewReader(sql), &stderr
	out, err := cmd.Output()
	if err != nil {
		return Answer{}, fmt.Errorf("mysql: %s: %s (%w)", sql, bytes.TrimSpace(stderr.Bytes()), err)
	}
	return parseAnswer(string(out))
}

// With --verbose twice, the client prints the statement between rules, any rows,
// a status line, and then whatever else the server said.
var (
	transcript = regexp.MustCompile(`(?s)\n-{14}\n\n((?:.*?\n)??)(?:Query OK, (\d+) rows? affected|\d+ rows? in set|Empty set)[^\n]*\n(.*)Bye\n$`)
	unescape   = strings.NewReplacer(`\t`, "\t", `\n`, "\n", `\0`, "\x00", `\\`, `\`)
)

func parseAnswer(out string) (Answer, error) {
	m := transcript.FindStringSubmatch(out)
	if m == nil {
		return Answer{}, fmt.Errorf("mysql printed no status line:\n%s", out)
	}
	a := Answer{Message: strings.TrimSpace(m[3])}
	for line := range strings.Lines(m[1]) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		for i, field := range fields {
			fields[i] = unescape.Replace(field)
		}
		if a.Columns == nil {
			a.Columns = fields
		} else {
			a.Rows = append(a.Rows, fields)
		}
	}
	var err error
	if m[2] != "" {
		a.Affected, err = strconv.Atoi(m[2])
	}
	return a, err
}
