// Package rewrite changes a table's files without changing its rows.
//
// Other engines write to the table all the while, so the work has two steps. First a
// [Change] is written against one snapshot, called the planned one. That may take long:
//
//   - [Data] rewrites data files without their deleted rows, and can sort or repartition them.
//   - [MergeDeletes] replaces the delete files of each data file with a single one.
//   - [Positions] rewrites position-delete files without the positions of data files that are gone.
//   - [DropDangling] removes delete files that apply to no data file.
//
// New files are read back and checked before the Change is returned. Then, for each attempt to
// commit, [Reconcile] works out what the changes mean for the current snapshot. It compares the
// live files of the two snapshots and never walks the history between them:
//
//   - If another writer removed an input, or its deletes were rolled back, the change is dropped.
//   - Position deletes that landed on an input meanwhile are called late. A rewrite remembers
//     where it put each row, so it carries them over to its outputs.
//   - Equality deletes that landed meanwhile need no work, because the outputs keep the planned
//     snapshot's sequence number and their inputs' partition. If an option changed either, the
//     change is dropped.
//   - Data files share delete files, so one is removed only with the last data file that needs it.
//
// The package snapshot explains the kinds of delete file and sequence numbers. A [Copier] uses
// the same writer as Data for a copy-on-write DELETE or UPDATE, which does change rows.
package rewrite
