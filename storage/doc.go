// Package storage reads, writes and maintains Apache Iceberg tables, while other
// engines use the same tables.
//
// An Iceberg table is a tree of files that never change. A catalog points to the
// table's metadata file, which lists its snapshots. A snapshot lists manifests, and
// they list data files, which hold rows, and delete files, which say that some of
// those rows are gone. A commit writes new files and then swaps the catalog's pointer.
//
// # Tables
//
// [Open] connects to a [Catalog], which creates, lists and drops tables.
// [Catalog.Table] loads a [Table]: one version, which never changes. To see a later
// commit, even your own, load the table again. [Table.At] and [Table.OnBranch] choose
// another snapshot, and [Table.Alter] changes the columns and the partitioning.
//
// # Rows
//
// [Table.Scan] reads rows one by one, and [ScanColumns] reads them by column on all
// cores. A [Batch] inserts, updates and deletes rows in one commit. A [Transaction]
// gathers several batches into one commit, and reads its own writes.
//
// # Compaction
//
// [Table.Snapshot] lists the live files, and [Table.Divide] does so a [Part] at a time,
// for a table of any size. The caller chooses among them, and
// [Snapshot.Rewrite] writes their rows to new files as a [Change]. [Snapshot.Commit]
// commits changes on top of whatever others have committed meanwhile, and leaves out
// any change that would lose, repeat or revive a row.
//
// # Plans
//
// Other maintenance takes two steps. A method such as [Table.PlanExpiry],
// [Table.PlanOrphans] or [Table.PlanImport] only reads, and returns a plan that the
// caller can show or drop. Carrying the plan out checks it again against the newest
// version of the table. Whatever deletes files refuses with [ErrRefused] if it finds
// that another table, catalog or table format may need them.
//
// # Errors
//
// A commit that loses a race with another writer is tried again. It fails with
// [ErrConflict] if the two changes cannot both stand, or if the retries run out. After
// any error but [ErrUnknownOutcome], the commit has not happened.
package storage
