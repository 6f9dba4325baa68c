// Package deletes works out which rows of a data file are deleted, and writes new delete files.
//
// Iceberg has three kinds of delete file, which the package snapshot explains. A [Loader] reduces
// them all to one form, a bitmap of row positions in the data file. A [Writer] turns such a bitmap
// into a position-delete file, or on format version 3 into a deletion vector.
//
// Equality deletes take the most work, because they name rows by key. The loader collects the
// files that have the same partition and the same key columns in a keySet. It puts their keys in
// a keyTable, and looks up the key of every row of a data file there. If the keys do not fit in
// the memory allowed, a join spills both the keys and the rows to disk and takes them in parts.
package deletes
