// Package kernel reads, writes and merges the Parquet files of an Iceberg table. It knows field ids and metrics, and
// nothing of catalogs or snapshots. docs/internals/kernel.md gives the reasons for its thresholds.
//
// A Parquet file is a series of row groups. A row group holds one chunk for each column, and a chunk is a series of
// compressed pages. Package meta describes those, and package column what is in a page. A leaf is a column of the
// table's schema, which package layout binds to a column of each input.
//
// # Reading and writing
//
// Every input is a [Source]. A [Reader] yields its rows, and a [Scan] yields batches of typed columns. [ReadPositions]
// and [ReadDeletedKeys] read the two kinds of delete file, and [ReadKeys] reads the same keys from a data file.
// [Describe] inspects a file that is to be imported. A [Writer] turns rows into a file. The values in a row are the Go
// types listed at storage.Row.
//
// # Rewriting
//
// [Rewrite] merges inputs without their deleted rows, and never assembles a row. It is a pipeline: a planner cuts the
// inputs into units (planner.go), builders turn each unit into the chunks of one row group (builder.go), and a sink
// writes those to files (sink.go). Most of the cost is compression, so each chunk takes the cheapest of these paths
// that still gives a good file:
//
//   - Spliced: a large row group without deletes stays one, and its chunks are copied whole.
//   - Copied: a large page without deletes moves into a larger chunk, still compressed.
//   - Re-encoded: a page is decoded, filtered, and encoded again.
//
// The parts of a variant that an input shreds otherwise than the output are converted first (reshred.go).
//
// The row groups of a table with very many columns are built in parts, which are spilled and joined (parts.go).
//
// [Sort] is a rewrite that also orders the rows, and so re-encodes everything. It decodes the inputs into blocks
// (blockreader.go), has package sorting order them, and encodes the result (sortwriter.go).
package kernel
