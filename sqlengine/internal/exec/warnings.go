package exec

import (
	"errors"
	"fmt"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"
)

// The levels that SHOW WARNINGS lists.
const (
	LevelNote    = "Note"
	LevelWarning = "Warning"
)

// Note tells the client something about a statement that went as it should.
func (e *Env) Note(format string, args ...any) {
	e.addWarning(LevelNote, fmt.Sprintf(format, args...))
}

// Warn tells the client that a statement may not have done what was meant.
func (e *Env) Warn(format string, args ...any) {
	e.addWarning(LevelWarning, fmt.Sprintf(format, args...))
}

// WarnAll adds a warning for each message.
func (e *Env) WarnAll(messages []string) {
	for _, message := range messages {
		e.addWarning(LevelWarning, message)
	}
}

func (e *Env) addWarning(level, message string) {
	e.State.Warn(&sql.Warning{Level: level, Code: mysql.ERUnknownError, Message: message})
}

// Tolerate carries out IF EXISTS and IF NOT EXISTS. If the statement asked for it, an error of one
// of the given kinds becomes a note. Any other error is returned as it is.
func (e *Env) Tolerate(asked bool, err error, kinds ...error) error {
	if !asked {
		return err
	}
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			e.Note("%v", err)
			return nil
		}
	}
	return err
}
