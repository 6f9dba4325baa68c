package call

import (
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// Describe returns the columns of the result of a CALL, COMPACT or EXECUTE, without running it.
func Describe(env *exec.Env, node grammar.Node) (sql.Schema, error) {
	switch n := node.(type) {
	case *grammar.Call:
		proc, _, err := bindCall(env, n)
		if err != nil {
			return nil, err
		}
		if n.Explain {
			return exec.ResultSchema(proc.Explain), nil
		}
		return exec.ResultSchema(proc.Columns), nil
	case *grammar.Compact:
		if n.Explain {
			return exec.ResultSchema(procedures.Compact().Explain), nil
		}
	case *grammar.Command:
		proc, _, err := bindExecute(n)
		if err != nil {
			return nil, err
		}
		if n.Explain {
			return exec.ResultSchema(proc.Explain), nil
		}
	}
	return nil, nil
}

// sendResult answers with a result's rows, and with its message as a note.
func sendResult(env *exec.Env, columns []procedures.Column, result procedures.Result) error {
	if result.Message != "" {
		env.Note("%s", result.Message)
	}
	if len(columns) == 0 {
		return nil
	}
	return env.SendResult(columns, result)
}

// okPacket answers with the number of files that were replaced, and with a result's message.
func okPacket(env *exec.Env, result procedures.Result) exec.OKPacket {
	if result.Replaced == 0 {
		// Most drivers hide an OK packet's text, and a user will want to know why nothing was done.
		env.Note("%s", result.Message)
	}
	return exec.OKPacket{Affected: uint64(result.Replaced), Info: result.Message}
}

// operationName is what the log calls a request. The name of a COMPACT includes its tier.
func operationName(request procedures.Request) string {
	name := request.Procedure.Name
	if request.Procedure != procedures.Compact() {
		return name
	}
	kind, err := request.Kind()
	if err != nil {
		return name
	}
	return name + " " + string(kind)
}

func logResult(env *exec.Env, operation, table string, result procedures.Result, err error) {
	elapsed := time.Since(env.Ctx.QueryTime()).Round(time.Millisecond)
	log := env.Log.With("operation", operation, "table", table, "connection", env.State.ID(), "elapsed", elapsed)
	if err != nil {
		log.Warn("maintenance failed", "error", err)
		return
	}
	if len(result.Warnings) > 0 {
		log = log.With("warnings", strings.Join(result.Warnings, "; "))
	}
	log.Info("maintenance done", "result", result.Message)
}
