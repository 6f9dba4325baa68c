// Package statistics computes the two kinds of statistics file that a snapshot can have.
//
// The first is a Puffin file with a Theta sketch for each of some columns. A sketch holds the few
// thousand least hashes of a column's values. Query planners take the number of distinct values from it,
// and two sketches merge into that of all their rows. A [Sketching] writes such a file.
//
// The second counts the files and rows of each partition. A [Counting] writes it.
//
// Spark uses only the statistics of exactly the snapshot that it reads, and every expiry drops
// those of the snapshots that go. So [Keep] hands them on to the snapshot of a rewrite.
package statistics
