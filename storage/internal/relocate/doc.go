// Package relocate prepares a copy of a table under another path.
//
// Iceberg records every location in full. So a copy needs its own version of each file that names
// another: metadata files, manifest lists, manifests, position-delete files and the Puffin files of
// deletion vectors. [NewPlan] finds the files of the copy, and [Plan.Run] writes those versions into a
// staging directory, with a list of what to copy where. Copying is left to the user's own tool.
//
// A file records the sizes of those that it names, so they are rewritten from the delete files up.
// An incremental copy also names files that an earlier run has staged. Their sizes are found by
// rewriting them again, in memory. That works because a rewritten file depends on nothing but its
// original and the two prefixes: not on the table's properties, its schema or the time.
package relocate
