package session

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// needService refuses what an engine without a service cannot do.
func (x *execution) needService(what string) error {
	if x.engine.service == nil {
		return unsupported("%s needs the compact service, and this engine was started without one", what)
	}
	return nil
}

// jobEnv is env with the session's choice of where its jobs run.
func (x *execution) jobEnv() (procedures.Env, error) {
	values, err := x.variables(false)
	env := x.env()
	env.Local = values[serviceVariable] == off
	return env, err
}

// submit queues a job, and answers with its id.
func (x *execution) submit(r procedures.Request) (Outcome, error) {
	if err := errors.Join(x.needService("ASYNC"), x.commitImplicitly()); err != nil {
		return Outcome{}, err
	}
	env, err := x.jobEnv()
	if err != nil {
		return Outcome{}, err
	}
	id, warnings, err := x.engine.service.Submit(x.ctx, env, r)
	if err != nil {
		return Outcome{}, err
	}
	info := fmt.Sprintf("Queued job %d; SHOW COMPACTIONS follows it", id)
	x.warn(levelNote, "%s", info)
	x.warnAll(warnings)
	x.state.GetLastQueryInfo().LastInsertId.Store(id)
	return Outcome{Job: id, Info: info}, nil
}

func (x *execution) showCompactions(n *grammar.ShowCompactions) error {
	if err := x.needService("SHOW COMPACTIONS"); err != nil {
		return err
	}
	var only *storage.Name
	if n.Table != nil {
		name, err := x.resolve(*n.Table)
		if err != nil {
			return err
		}
		only = &name
	}
	rows, err := x.engine.service.Jobs(x.ctx, only)
	if err == nil && len(rows) == 0 && only != nil {
		// A dropped table keeps its history. A name without either is a slip.
		_, err = x.scope.Table(x.ctx, *only)
	}
	if err != nil {
		return err
	}
	return x.sendResultRows(resultSchema(service.JobColumns()), rows)
}

// abortCompactions tries every job, whatever becomes of the others.
func (x *execution) abortCompactions(n *grammar.AbortCompactions) (Outcome, error) {
	if err := x.needService("ABORT COMPACTIONS"); err != nil {
		return Outcome{}, err
	}
	ids, err := x.jobIDs(n.IDs)
	if err != nil {
		return Outcome{}, err
	}
	var failed error
	var messages []string
	for _, id := range ids {
		message, err := x.engine.service.Abort(x.ctx, id)
		switch {
		case err == nil:
			messages = append(messages, message)
		case failed == nil:
			failed = err
		default:
			failed = fmt.Errorf("%w; %w", failed, err)
		}
	}
	info := strings.Join(messages, "; ")
	if info == "" {
		return Outcome{}, failed
	}
	x.warn(levelNote, "%s", info)
	if failed != nil {
		return Outcome{}, fmt.Errorf("%w. As for the rest: %s", failed, info)
	}
	return Outcome{Info: info}, nil
}

func (x *execution) jobIDs(exprs []grammar.Expr) ([]int64, error) {
	values, err := x.evaluate(exprs...)
	if err != nil {
		return nil, err
	}
	ids := make([]int64, len(values))
	for i, v := range values {
		if ids[i], err = value.Integer(v); v == nil || err != nil {
			return nil, fault.Errorf(fault.ErrInvalid, "%s is not a job's id, so nothing was aborted; SHOW COMPACTIONS lists the jobs", value.Describe(v))
		}
	}
	return ids, nil
}

// forget clears the service's settings for what was dropped, so that a
// namesake does not inherit them.
func (x *execution) forget(name storage.Name) {
	if x.engine.service == nil {
		return
	}
	if err := x.engine.service.Forget(x.ctx, name); err != nil {
		x.warn(levelWarning, "it was dropped, but its policies remain: %v", err)
	}
}
