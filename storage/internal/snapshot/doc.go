// Package snapshot reads which files make up a version of an Iceberg table, and
// writes the metadata of the next version.
//
// A snapshot is a tree. Its manifest list names manifests, and each manifest lists
// either data files or delete files. A file that the snapshot lists, and does not
// mark as deleted, is called live. Data files hold the rows and never change, so a
// writer deletes a row by adding one of three kinds of delete file:
//
//   - A position-delete file names rows by their data file's path and their number
//     in that file.
//   - A deletion vector, which format version 3 uses instead, is a bitmap of the
//     deleted rows of one data file. It is stored as a blob in a Puffin file.
//   - An equality-delete file holds values of key columns, and deletes every older
//     row that has them.
//
// "Older" is decided by sequence numbers. Each commit takes the table's next number,
// and a file normally inherits that of the commit which adds it. Position deletes and
// vectors apply to data files with the same number or a lower one, and equality deletes
// only to those with a lower one. A rewrite must not make its rows look new, so a file
// can also keep an earlier number. This package calls that one Sequence (Iceberg's
// "data sequence number"), and the number of the adding commit FileSequence.
//
// A large table has too many files to hold or to read for each operation. So a [Reader]
// loads only a [Selection] of a snapshot, as a [View]. That has each selected [File] and
// every delete file that applies to one, and knows which of these the data files that it
// leaves out need too. [View.Advance] follows the same files into a later version of the
// table, by reading the manifests that differ. To change the table, a caller describes the
// difference as an [Edit], and [View.Write] writes the new manifests. The result is a
// [Pending] snapshot, which becomes part of the table only when it is committed.
package snapshot
