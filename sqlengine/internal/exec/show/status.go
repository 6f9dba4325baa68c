package session

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"strings"
	"time"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

func (e *Engine) uptime() int { return int(time.Since(e.started).Seconds()) }

func (e *Engine) connected() (sessions int) {
	for range e.sessions.Range {
		sessions++
	}
	return sessions
}

// Statistics is the line that mysqladmin status prints.
func (s *Session) Statistics() string {
	e := s.engine
	return fmt.Sprintf("Uptime: %d  Threads: %d  Questions: %d", e.uptime(), e.connected(), e.lastProcess.Load())
}

// status answers SHOW STATUS with the few figures that Sinter has. The engine
// would give hundreds of zeros.
func (x *execution) status(show *ast.Show) (ast.Statement, error) {
	var cipher, version string
	if x.TLS != nil {
		cipher = tls.CipherSuiteName(x.TLS.CipherSuite)
		version = strings.Replace(tls.VersionName(x.TLS.Version), " ", "v", 1)
	}
	e := x.engine
	var rows []string
	for _, row := range [][2]any{
		{"Connections", e.lastSession.Load()}, {"Questions", e.lastProcess.Load()}, {"Ssl_cipher", cipher}, {"Ssl_version", version},
		{"Threads_connected", e.connected()}, {"Uptime", e.uptime()},
	} {
		rows = append(rows, fmt.Sprintf("SELECT '%s' COLLATE utf8mb4_0900_ai_ci AS Variable_name, '%v' AS `Value`", row[0], row[1]))
	}
	filter := cmp.Or(show.Filter, &ast.ShowFilter{})
	stmt, err := x.parseText(fmt.Sprintf("SELECT * FROM (%s) AS t WHERE LOWER(Variable_name) LIKE %s",
		strings.Join(rows, " UNION ALL "), sqltext.String(strings.ToLower(cmp.Or(filter.Like, "%")))))
	if err == nil && filter.Filter != nil {
		stmt.(*ast.Select).AddWhere(filter.Filter)
	}
	return stmt, err
}

// WaitTimeout is how long the session may be idle.
func (s *Session) WaitTimeout() time.Duration {
	v, _ := s.state.GetSessionVariable(nil, "wait_timeout") // It exists, and holds a whole number.
	seconds, _ := value.Integer(v)
	return time.Duration(seconds) * time.Second
}
