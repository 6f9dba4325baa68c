// Package survey lets maintenance plan a table that has more files than fit in memory.
//
// A [Survey] streams a snapshot's manifests and counts the files of each partition. Manifests
// never change, so the counts of each are kept in a [Store], and the next survey reads only the
// manifests that new commits have added.
//
// Most files of a large table need no work: they have a regular size, and their partition has no
// delete files. The counts say all that a plan needs to know of those. The others are divided into
// parts that each fit in memory. A [Part] has whole partitions where it can, and is loaded as a
// partial snapshot.View, planned and rewritten by itself.
package survey
