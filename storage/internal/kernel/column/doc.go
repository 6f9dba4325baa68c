// Package column decodes and encodes the pages of one Parquet column chunk.
//
// # Entries and levels
//
// Parquet stores every primitive field as a column of its own, however deeply the field is nested. A column is a
// series of entries, and each entry has two small numbers. Its definition level counts how many of the optional
// fields, lists and maps on the way to the column are present. Only an entry at the column's highest level has a
// value; any other stands for a NULL or an empty list. Its repetition level is 0 if it begins a row, and otherwise
// says which of the lists around it gets another element. For an optional list of optional numbers:
//
//	row         repetition  definition  value
//	[7, NULL]   0           3           7
//	            1           2
//	[]          0           1
//	NULL        0           0
//
// A data page holds repetition levels, then definition levels, then values. The values are either PLAIN, which is
// Parquet's simplest encoding (little-endian numbers, and byte arrays after a 4-byte length), or indexes into the
// chunk's dictionary, or in one of a few rarer encodings.
//
// # The parts
//
// [Pages] walks over a chunk, a [Decoder] turns each page into a [Batch], a [Filter] drops the deleted rows, and an
// [Encoder] builds a new [Chunk] from batches or from whole pages. Values stay PLAIN from input to output, and
// dictionary indexes stay indexes, so most of the work is copying slices.
//
// A sort needs rows in any order. It collects batches in a [Vector], which may shorten the values with a [Codebook],
// and picks rows out of many vectors with a [Gatherer].
package column
