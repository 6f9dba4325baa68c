// Package procedures is table maintenance as plain Go: typed arguments in, a
// plan that can be shown or run, and a typed result out.
package procedures

import (
	"context"
	"errors"
	"time"

	"github.com/sinter/sinter/storage"
)

var errPending = errors.New("procedures: pending")

// Env is what a statement knows of its caller.
type Env struct {
	Catalog  *storage.Catalog
	Database string      // resolves bare table names; may be empty
	Now      time.Time   // the statement's start, in the session's time zone
	Observe  func(Event) // may be nil; may be called from several goroutines
}

// An Event reports how far a running plan has come.
type Event struct {
	Table       storage.Name
	Phase       string // "write", "commit" or "clean up"
	Done, Total int64
}

// A Type is the type of a parameter or of a result column.
type Type int

// The types, each with the Go type of its values. NULL is nil.
const (
	String      Type = iota // string
	Bool                    // bool
	Int                     // int32
	Long                    // int64
	Timestamp               // time.Time
	StringMap               // map[string]string
	StringArray             // []string
	LongArray               // []int64
)

func (t Type) String() string { return "" }

// A Param is a parameter of a procedure.
type Param struct {
	Name     string
	Type     Type
	Required bool
	Default  string // in words, for the reference
	Help     string
}

// A Column is a column of a result.
type Column struct {
	Name     string
	Type     Type
	Nullable bool
}

// A Procedure is the one declaration of something that CALL can run.
type Procedure struct {
	Name    string
	Help    string
	Params  []Param
	Columns []Column // of the result of running it
	Explain []Column // of its plan
	// Deletes says that it removes history or files, which takes more privilege than a rewrite.
	Deletes bool
	// Plan works out what a call would do, and changes nothing.
	Plan func(ctx context.Context, env Env, args Args) (Plan, error)
}

// Args are a call's values by parameter name, each of its parameter's Go type.
// A NULL argument is absent.
type Args map[string]any

// Bind matches a call's arguments to parameters. names holds each argument's
// name, or "" for a positional one. It rejects unknown, repeated, missing and
// surplus arguments, and a positional one after a named one.
func (p *Procedure) Bind(names []string) ([]Param, error) { return nil, errPending }

// A Registry is a set of procedures.
type Registry []*Procedure

// Builtin returns the procedures of this package.
func Builtin() Registry { return nil }

// Lookup finds a procedure in any letter case. Its error lists the valid names.
func (r Registry) Lookup(name string) (*Procedure, error) { return nil, errPending }

// A Plan is work that was decided against one snapshot.
type Plan interface {
	// Explain describes the work and changes nothing.
	Explain() Result
	// Run does exactly that work. It may be called once.
	Run(ctx context.Context) (Result, error)
}

// A Result is what a plan will do, or did.
type Result struct {
	Rows     [][]any
	Replaced int64    // files that a rewrite replaced
	Message  string   // one line: what was done, or why nothing was
	Warnings []string // what was left undone, or had no effect
}

// A Compaction is an ALTER TABLE ... COMPACT statement.
type Compaction struct {
	Table     storage.Name
	Tier      string // "minor", "major" or "full", in any case; empty is "full"
	Partition []PartitionValue
	Where     string // a SQL predicate; empty for none
}

// A PartitionValue is one "name = value" of a PARTITION clause. Value is the
// text of the SQL value, or nil for NULL.
type PartitionValue struct {
	Name  string
	Value *string
}

// RewriteColumns are the columns of a rewrite's plan.
func RewriteColumns() []Column { return nil }

// PlanCompaction plans a tier. Its result has no rows.
func PlanCompaction(ctx context.Context, env Env, c Compaction) (Plan, error) { return nil, errPending }

// CheckProperties rejects table properties under "sinter." that are unknown or out of range.
func CheckProperties(props map[string]string) error { return errPending }
