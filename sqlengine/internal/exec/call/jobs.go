package call

import (
	"fmt"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/exec/txn"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// runAsJob has the service carry a request out, and waits for the result.
func runAsJob(env *exec.Env, request procedures.Request) (procedures.Result, error) {
	caller, err := jobEnv(env)
	if err != nil {
		return procedures.Result{}, err
	}
	return env.Service.Do(env.Ctx, caller, request)
}

// submit queues a request as a job, and answers with its id at once.
func submit(env *exec.Env, tx *txn.Manager, request procedures.Request) (exec.OKPacket, error) {
	if err := request.Authorize(env.Ctx, procedureEnv(env)); err != nil {
		return exec.OKPacket{}, err
	}
	if err := tx.CommitImplicitly(env); err != nil {
		return exec.OKPacket{}, err
	}
	if err := env.NeedService("ASYNC"); err != nil {
		return exec.OKPacket{}, err
	}
	caller, err := jobEnv(env)
	if err != nil {
		return exec.OKPacket{}, err
	}
	id, warnings, err := env.Service.Submit(env.Ctx, caller, request)
	if err != nil {
		return exec.OKPacket{}, err
	}

	info := fmt.Sprintf("Queued job %d; SHOW COMPACTIONS follows it", id)
	env.Note("%s", info)
	env.WarnAll(warnings)
	env.State.GetLastQueryInfo().LastInsertId.Store(id)
	return exec.OKPacket{Job: id, Info: info}, nil
}

// jobEnv is like procedureEnv, with the session's choice of where its jobs run.
func jobEnv(env *exec.Env) (procedures.Env, error) {
	values, err := env.Variables(false)
	if err != nil {
		return procedures.Env{}, err
	}
	caller := procedureEnv(env)
	caller.Local = values[exec.ServiceVariable] == exec.Off
	return caller, nil
}

// ShowJobs carries out SHOW COMPACTIONS.
func ShowJobs(env *exec.Env, n *grammar.ShowCompactions) error {
	if err := env.NeedService("SHOW COMPACTIONS"); err != nil {
		return err
	}
	var only *storage.Name
	if n.Table != nil {
		name, err := env.Resolve(*n.Table)
		if err != nil {
			return err
		}
		only = &name
	}

	rows, err := env.Service.Jobs(env.Ctx, only)
	if err != nil {
		return err
	}
	if len(rows) == 0 && only != nil {
		// A dropped table keeps its jobs. A name that has neither jobs nor a table is a mistake.
		if _, err := env.Scope.Table(env.Ctx, *only); err != nil {
			return err
		}
	}
	return env.SendResult(service.JobColumns(), procedures.Result{Rows: rows})
}

// AbortJobs carries out ABORT COMPACTIONS. It tries every job, whatever becomes of the others.
func AbortJobs(env *exec.Env, n *grammar.AbortCompactions) (exec.OKPacket, error) {
	if err := env.NeedService("ABORT COMPACTIONS"); err != nil {
		return exec.OKPacket{}, err
	}
	ids, err := jobIDs(env, n.IDs)
	if err != nil {
		return exec.OKPacket{}, err
	}

	var failures error
	var messages []string
	for _, id := range ids {
		message, err := env.Service.Abort(env.Ctx, id)
		switch {
		case err == nil:
			messages = append(messages, message)
		case failures == nil:
			failures = err
		default:
			failures = fmt.Errorf("%w; %w", failures, err)
		}
	}

	info := strings.Join(messages, "; ")
	if info == "" {
		return exec.OKPacket{}, failures
	}
	env.Note("%s", info)
	if failures != nil {
		return exec.OKPacket{}, fmt.Errorf("%w. As for the rest: %s", failures, info)
	}
	return exec.OKPacket{Info: info}, nil
}

func jobIDs(env *exec.Env, exprs []grammar.Expr) ([]int64, error) {
	values, err := query.EvaluateAll(env, exprs)
	if err != nil {
		return nil, err
	}
	ids := make([]int64, len(values))
	for i, v := range values {
		id, err := value.Integer(v)
		if v == nil || err != nil {
			return nil, fault.Errorf(fault.ErrInvalid,
				"%s is not a job's id, so nothing was aborted; SHOW COMPACTIONS lists the jobs", value.Describe(v))
		}
		ids[i] = id
	}
	return ids, nil
}
