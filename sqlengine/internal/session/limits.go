package session

import (
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/sinter/sinter/sqlengine/internal/fixes/functions"
)

// MaxPacket is the size in bytes of the largest packet that a client may send.
const MaxPacket = functions.MaxResult

// The limits on the prepared statements of one connection.
const (
	maxPrepared      = 1024
	maxPreparedBytes = 4 * (MaxPacket + 2)
)

// CheckPrepared refuses more prepared statements, or more bytes of them, than a connection may hold.
func CheckPrepared(count, size int) error {
	if count > maxPrepared || size > maxPreparedBytes {
		return mysql.NewSQLError(1461, "42000",
			"a connection can hold %d prepared statements, of %d MiB in all; close some",
			maxPrepared, maxPreparedBytes>>20)
	}
	return nil
}

// PublishLimits shows a server's limits in the system variables, which the whole process shares.
func PublishLimits(connections int, loginTimeout time.Duration) error {
	// The variables refuse values outside these bounds.
	const (
		maxConnections = 100_000
		minSeconds     = 2
		maxSeconds     = 31_536_000
	)
	seconds := min(max(loginTimeout.Seconds(), minSeconds), maxSeconds)
	return sql.SystemVariables.AssignValues(map[string]any{
		"max_connections": int64(min(connections, maxConnections)),
		"connect_timeout": int64(seconds),
	})
}
