// Package plan decides what maintenance does. It is pure: files, snapshots and settings go in,
// and decisions come out with their reasons. It reads no storage and no clock.
//
// An Iceberg table keeps its rows in data files. A delete file marks rows of some data files as
// deleted, either by position or, in an equality delete, by key. A deletion vector is a bitmap of
// the deleted positions of one data file.
//
// Three planners divide such files into [Group] values, each with an [Action]:
//
//   - [Tiers] plans the full, major and minor compactions.
//   - [DataFiles] plans rewrite_data_files, and follows Spark's [Options].
//   - [Positions] plans rewrite_position_delete_files.
//
// Each commit makes a snapshot, which is one version of the table. [Expiry] reads a table's
// [History] and returns a [Decision] on which snapshots go.
//
// [Count], [Bytes] and their like format the values in messages.
package plan
