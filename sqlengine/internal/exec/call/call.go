// Package call carries out the maintenance statements.
//
// CALL, ALTER TABLE ... COMPACT and ALTER TABLE ... EXECUTE all take one path. The statement's
// arguments are evaluated into a procedures.Request (request.go), and run then authorizes the request
// and either explains it or has it done. The statements differ only in their answer: CALL sends the
// result's rows, and the other two send an OK packet.
//
// The package also has the statements about the service's jobs (jobs.go), and two forms of
// ALTER TABLE that the package procedures implements (alter.go).
package call

import (
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/txn"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// Call carries out CALL.
func Call(env *exec.Env, tx *txn.Manager, n *grammar.Call) error {
	if !n.Explain {
		resume, err := tx.Suspend(env)
		if err != nil {
			return err
		}
		defer resume()
	}

	request, err := callRequest(env, n)
	if err != nil {
		return err
	}
	if n.Explain {
		return explain(env, request)
	}
	result, err := run(env, tx, request)
	if err != nil {
		return err
	}
	return sendResult(env, request.Procedure.Columns, result)
}

// Compact carries out ALTER TABLE ... COMPACT.
func Compact(env *exec.Env, tx *txn.Manager, n *grammar.Compact) (exec.OKPacket, error) {
	request, err := compactRequest(env, n)
	if err != nil {
		return exec.OKPacket{}, err
	}
	if n.Explain {
		return exec.OKPacket{}, explain(env, request)
	}
	if n.Async {
		return submit(env, tx, request)
	}
	result, err := run(env, tx, request)
	if err != nil {
		return exec.OKPacket{}, err
	}
	return okPacket(env, result), nil
}

// Execute carries out ALTER TABLE ... EXECUTE, VACUUM, and Dremio's OPTIMIZE TABLE.
func Execute(env *exec.Env, tx *txn.Manager, n *grammar.Command) (exec.OKPacket, error) {
	request, err := executeRequest(env, n)
	if err != nil {
		return exec.OKPacket{}, err
	}
	if n.Explain {
		return exec.OKPacket{}, explain(env, request)
	}
	result, err := run(env, tx, request)
	if err != nil {
		return exec.OKPacket{}, err
	}
	return okPacket(env, result), nil
}

// explain plans a request, and sends the plan to the client.
func explain(env *exec.Env, request procedures.Request) error {
	if err := request.Authorize(env.Ctx, procedureEnv(env)); err != nil {
		return err
	}
	planned, err := request.Plan(env.Ctx, procedureEnv(env))
	if err != nil {
		return err
	}
	result := planned.Explain()
	env.WarnAll(result.Warnings)
	return sendResult(env, request.Procedure.Explain, result)
}

// run carries a request out, and waits for its result.
func run(env *exec.Env, tx *txn.Manager, request procedures.Request) (procedures.Result, error) {
	if err := request.Authorize(env.Ctx, procedureEnv(env)); err != nil {
		return procedures.Result{}, err
	}

	// Subqueries among the arguments have pinned the snapshots that they read. An expiry must not wait for those.
	env.Scope.Reset()
	if err := tx.CommitImplicitly(env); err != nil {
		return procedures.Result{}, err
	}

	var result procedures.Result
	var err error
	if env.Service != nil && request.IsJob() {
		result, err = runAsJob(env, request)
	} else {
		result, err = request.Run(env.Ctx, procedureEnv(env))
	}

	table, _ := request.Args["table"].(string)
	logResult(env, operationName(request), table, result, err)
	env.WarnAll(result.Warnings)
	return result, err
}

// procedureEnv returns what a procedure gets to know of the statement that runs it.
func procedureEnv(env *exec.Env) procedures.Env {
	caller := procedures.Env{
		Catalog:  env.Catalog,
		Database: env.State.GetCurrentDatabase(),
		Now:      env.Ctx.QueryTime().In(env.Zone),
		Observe:  env.Progress,
		ReadView: viewReader{env}.read,
	}
	if env.Service != nil {
		caller.Forget = env.Service.Forget
		return env.Service.Env(caller)
	}
	return caller
}
