package session

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/sqlengine/internal/value"
)

// CheckPrepared refuses more prepared statements, or more bytes of them, than a connection may hold.
func CheckPrepared(count, size int) error {
	const maxCount, maxSize = 1024, 4 * (MaxPacket + 2)
	if count > maxCount || size > maxSize {
		return mysql.NewSQLError(1461, "42000", "a connection can hold %d prepared statements, of %d MiB in all; close some", maxCount, maxSize>>20)
	}
	return nil
}

func (x *execution) checkPrepared(name, text string) error {
	count := 1
	size := len(text)
	for other, stmt := range x.prepared {
		if other != name {
			count++
			size = size + len(stmt.Text)
		}
	}
	return CheckPrepared(count, size)
}

// timedQuery is query under max_execution_time, which as in MySQL binds only a SELECT.
func (x *execution) timedQuery(stmt ast.Statement) error {
	v, err := x.state.GetSessionVariable(x.ctx, "max_execution_time")
	if err != nil {
		return err
	}
	limit, _ := value.Integer(v)
	if _, isSelect := stmt.(ast.SelectStatement); !isSelect || limit <= 0 {
		return x.query(stmt)
	}
	const longest = 1<<32 - 1
	outer := x.ctx
	timed, cancel := context.WithTimeout(outer.Context, time.Duration(min(limit, longest))*time.Millisecond)
	defer cancel()
	defer func() { x.ctx = outer }()
	x.ctx = outer.WithContext(timed)
	if err = x.query(stmt); err != nil && errors.Is(timed.Err(), context.DeadlineExceeded) {
		x.scope.Fail(mysql.NewSQLError(3024, "HY000", "the query was interrupted after max_execution_time, which is %d ms", limit))
		return x.scope.Err()
	}
	return err
}

// PublishLimits shows a server's limits in the system variables, which the whole process shares.
func PublishLimits(connections int, login time.Duration) error {
	const mostConnections, leastSeconds, mostSeconds = 100_000, 2, 31_536_000 // The variables hold no other.
	return sql.SystemVariables.AssignValues(map[string]any{
		"max_connections": int64(min(connections, mostConnections)),
		"connect_timeout": int64(min(max(login.Seconds(), leastSeconds), mostSeconds)),
	})
}

// checkSettable refuses the variables that would take a new limit, and not enforce it.
func checkSettable(name string) error {
	instead, fixed := map[string]string{
		"max_connections":          "start the server with --max-connections",
		"connect_timeout":          "start the server with --login-timeout",
		"require_secure_transport": "start the server with --require-tls",
		"max_allowed_packet":       "the limit is fixed",
		"max_prepared_stmt_count":  "the limit is fixed",
		"max_user_connections":     "there is one limit for all users, --max-connections",
	}[strings.ToLower(name)]
	if fixed {
		return unsupported("%s cannot be set; %s", name, instead)
	}
	return nil
}
