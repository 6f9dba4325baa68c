// Package offload turns the groups of a rewrite into a call of Spark's rewrite_data_files.
//
// That procedure takes no list of files, only options and a filter. So the package works out what
// Spark would pick, and gives it only the partitions where that is exactly what was planned.
// Files in a format that only Spark can rewrite go there whatever their size, and less exactly: see [NeedsSpark].
//
// [Job.Route] divides the groups between Spark and this machine, and returns Spark's part as a
// [Call]. [Call.Run] has the [Host] do the local part, makes the call, and reads from the table
// what Spark did. Inside, a router searches for the options, and a speller writes Spark's SQL.
package offload
