// Package dml inserts, updates and deletes rows.
//
// A [Batch] is one statement's changes. New rows go through an inserter into new data files.
// Data files never change, so a deleter only marks rows by their positions, and an update is
// a delete and an insert. At the commit, the table's mode decides what becomes of the marks:
// with merge-on-read they are written as delete files, and with copy-on-write each marked data
// file is replaced by a copy that lacks the rows.
//
// A [Transaction] gathers batches in a draft, which it lays over the table for its own reads.
// If a compaction moves marked rows before the transaction commits, it follows them to their
// new files. A Batch alone fails with a conflict instead, since its statement can run again.
package dml
