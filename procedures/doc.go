// Package procedures maintains Iceberg tables: it compacts their files, expires their snapshots,
// removes orphan files and moves branches. SQL statements, the service and the console all call it,
// and so can any Go program that has a [storage.Catalog].
//
// # A tour
//
// A [Procedure] declares one operation: its name, its parameters, the columns of its result, the
// privileges that it needs, and the function that plans it. [Builtin] has those that CALL runs,
// [Commands] those of ALTER TABLE ... EXECUTE, and [Compact] the one behind ALTER TABLE ... COMPACT.
//
// A [Request] is a procedure with its arguments. [Procedure.On] makes one for a table.
//
// [Request.Plan] checks the arguments, reads the table and returns a [Plan]. Nothing has changed yet.
// An [Env] gives it the catalog, and whatever else is known of the caller.
//
// [Plan.Explain] describes the work, and [Plan.Run] does it. Both return a [Result], which has rows,
// a message of one line, and warnings.
//
// A [Kind] names the work of a request that runs as a job of the service, such as a full
// compaction or an expiry. [Assess] says which kinds a table needs, and [Automatic] makes their requests.
//
// # Reading the code
//
// Each procedure has a file that declares it, and ancestors_of.go is a short one to copy. What to
// do is decided in the package internal/plan, which is pure, and the work is done by [storage].
// A COMPACT goes from compact.go through rewrite_select.go and tiers.go to rewrite_run.go, which commits it.
package procedures
