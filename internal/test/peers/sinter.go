package peers

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Sinter is a running `sinter serve`, reached through Oracle's mysql client. It
// is safe for concurrent use.
type Sinter struct {
	*Process
	client string
	port   string
}

// These match the line that a command logs when it is ready.
var (
	listening        = regexp.MustCompile(`listening.*addr=127\.0\.0\.1:(\d+)`)
	servingHTTP      = regexp.MustCompile(`serving HTTP.*url=(\S+)`)
	compactorStarted = regexp.MustCompile(`msg=started`)
)

// StartSinter serves a warehouse on a free port, with any further flags.
func StartSinter(ctx context.Context, binary string, w Warehouse, flags ...string) (*Sinter, error) {
	return StartSinterAt(ctx, binary, Place{Warehouse: string(w)}, flags...)
}

// StartSinterAt is like StartSinter, but takes any catalog and store.
func StartSinterAt(ctx context.Context, binary string, place Place, flags ...string) (*Sinter, error) {
	client, err := Tool("mysql/bin/mysql")
	if err != nil {
		return nil, err
	}
	args := slices.Concat([]string{"serve", "--listen", "127.0.0.1:0", "--http", "off"}, place.Flags(), flags)
	p, ready, err := startProcess(ctx, listening, binary, args)
	if err != nil {
		return nil, err
	}
	return &Sinter{Process: p, client: client, port: ready[1]}, nil
}

// StartConsole runs `sinter serve` with any flags, and returns its console's URL.
func StartConsole(ctx context.Context, binary string, flags ...string) (*Process, string, error) {
	args := append([]string{"serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"}, flags...)
	p, ready, err := startProcess(ctx, servingHTTP, binary, args)
	if err != nil {
		return nil, "", err
	}
	return p, ready[1], nil
}

// StartCompactor runs `sinter compactor` on a warehouse, with any further flags.
func StartCompactor(ctx context.Context, binary string, w Warehouse, flags ...string) (*Process, error) {
	args := append([]string{"compactor", "--warehouse", string(w)}, flags...)
	p, _, err := startProcess(ctx, compactorStarted, binary, args)
	return p, err
}

// Addr returns the server's host and port.
func (s *Sinter) Addr() string { return "127.0.0.1:" + s.port }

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
	cmd.Env = environ()
	cmd.Stdin = strings.NewReader(sql)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return Answer{}, fmt.Errorf("mysql: %s: %s (%w)", sql, bytes.TrimSpace(stderr.Bytes()), err)
	}
	return parseAnswer(string(out))
}

// transcript matches what the client prints with --verbose twice: the statement between two
// rules, any rows, a status line, and then whatever else the server said.
var transcript = regexp.MustCompile(`(?s)\n-{14}\n\n` +
	`((?:.*?\n)??)` +
	`(?:Query OK, (\d+) rows? affected|\d+ rows? in set|Empty set)[^\n]*\n` +
	`(.*)Bye\n$`)

var unescape = strings.NewReplacer(`\t`, "\t", `\n`, "\n", `\0`, "\x00", `\\`, `\`)

func parseAnswer(out string) (Answer, error) {
	m := transcript.FindStringSubmatch(out)
	if m == nil {
		return Answer{}, fmt.Errorf("mysql printed no status line:\n%s", out)
	}
	rows := m[1]
	affected := m[2]
	message := m[3]

	a := Answer{Message: strings.TrimSpace(message)}
	for line := range strings.Lines(rows) {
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
	if affected != "" {
		n, err := strconv.Atoi(affected)
		if err != nil {
			return Answer{}, err
		}
		a.Affected = n
	}
	return a, nil
}
