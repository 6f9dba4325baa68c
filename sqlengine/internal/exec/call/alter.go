package call

import (
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// ChangeRef creates, replaces or drops a branch or tag, which Iceberg calls a ref.
func ChangeRef(env *exec.Env, n *grammar.Ref) (exec.OKPacket, error) {
	table, err := env.Resolve(n.Table)
	if err != nil {
		return exec.OKPacket{}, err
	}
	snapshot, err := snapshotID(env, n.Snapshot)
	if err != nil {
		return exec.OKPacket{}, err
	}

	result, err := procedures.ChangeRef(env.Ctx, procedureEnv(env), procedures.RefChange{
		Table:              table,
		Name:               n.Name,
		Tag:                n.Tag,
		Create:             n.Create,
		Replace:            n.Replace,
		Drop:               n.Drop,
		Optional:           n.Optional,
		Snapshot:           snapshot,
		MaxRefAgeMs:        n.MaxRefAgeMs,
		MaxSnapshotAgeMs:   n.MaxSnapshotAgeMs,
		MinSnapshotsToKeep: n.MinSnapshotsToKeep,
	})
	logResult(env, "change ref", table.String(), result, err)
	if err != nil {
		return exec.OKPacket{}, err
	}
	return okPacket(env, result), nil
}

// snapshotID evaluates AS OF VERSION. It returns nil if the statement has no such clause.
func snapshotID(env *exec.Env, expr grammar.Expr) (*int64, error) {
	if expr == "" {
		return nil, nil
	}
	v, err := query.Evaluate(env, expr)
	if err != nil {
		return nil, err
	}
	id, err := value.Integer(v)
	if v == nil || err != nil {
		return nil, fault.Errorf(fault.ErrInvalid, "AS OF VERSION takes a snapshot's id, not %s", value.Describe(v))
	}
	return &id, nil
}

// SetWriteOrder carries out ALTER TABLE ... WRITE ORDERED BY and WRITE UNORDERED.
func SetWriteOrder(env *exec.Env, n *grammar.WriteOrder) error {
	table, err := env.Resolve(n.Table)
	if err != nil {
		return err
	}
	return procedures.SetWriteOrder(env.Ctx, procedureEnv(env), table, n.Order)
}
