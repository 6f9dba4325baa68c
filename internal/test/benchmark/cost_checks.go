package main

import (
	"fmt"
	"slices"
	"strconv"
)

// The checks in this file say whether an engine did the whole of a task, so that it cannot win by doing less.

// check returns an error unless the rows are the answer to a tableKind's query for this tally.
func (t tally) check(rows [][]string) error {
	want := []string{strconv.FormatInt(t.count, 10), strconv.FormatInt(t.sum, 10)}
	if len(rows) != 1 || !slices.Equal(rows[0], want) {
		return fmt.Errorf("wrong rows: their count and sum of ids are %v, not %v", rows, want)
	}
	return nil
}

// expect returns an error that shows how the table changed, unless done is true.
func (a *attempt) expect(done bool, what string) error {
	if done {
		return nil
	}
	return fmt.Errorf("it did not %s: the table went from %+v to %+v", what, a.before, a.after)
}

func checkAnswer(a *attempt) error { return a.rows.check(a.answer) }

// checkPlan checks that an EXPLAIN would rewrite all data files that exist, which are all small.
func checkPlan(a *attempt) error {
	const (
		actionColumn    = 1
		dataFilesColumn = 2
	)
	want := a.before.dataFiles
	if a.table.kind.readable != "" {
		want = smallFileCount
	}

	var planned int64
	for _, group := range a.answer {
		if group[actionColumn] != "rewrite" {
			continue
		}
		files, err := strconv.ParseInt(group[dataFilesColumn], 10, 64)
		if err != nil {
			return err
		}
		planned += files
	}
	if planned != want {
		return fmt.Errorf("its plan rewrites %d data files, not %d", planned, want)
	}
	return a.expect(a.after == a.before, "leave the table alone")
}

func checkSmallFilesMerged(a *attempt) error {
	return a.expect(a.after.dataFiles == a.before.dataFiles-smallFileCount+1, "merge the small files into one")
}

// checkLanded allows for the files that the writer adds after the compaction's plan.
func checkLanded(a *attempt) error {
	most := a.before.dataFiles - smallFileCount + 1 + int64(a.writer.commits)
	return a.expect(a.after.dataFiles <= most, "merge the small files")
}

func checkAllMerged(a *attempt) error {
	partitions := int64(1)
	if a.table.kind == manyPartitions {
		partitions = int64(a.size)
	}
	return a.expect(a.after.dataFiles == partitions && a.after.deleteFiles == 0, "leave one file in each partition")
}

func checkDeletesApplied(a *attempt) error {
	done := a.after.dataFiles == a.before.dataFiles && a.after.dataRows == a.rows.count
	return a.expect(done, "rewrite each data file without its deleted rows")
}

// checkDeletesConverted allows for the first upsert's delete file, which applies to no data file and so may stay.
func checkDeletesConverted(a *attempt) error {
	deleted := a.before.dataRows - a.rows.count
	inOneFile := a.before.deleteRows / a.before.deleteFiles
	converted := a.after.deleteRows == deleted || a.after.deleteRows == deleted+inOneFile
	return a.expect(converted && a.after.dataRows == a.before.dataRows, "turn the equality deletes into positions")
}

func checkOneCommit(a *attempt) error {
	return a.expect(a.after.snapshots == a.before.snapshots+1, "commit once")
}

func checkRegrouped(a *attempt) error {
	return a.expect(a.after.manifests < a.before.manifests && a.after.dataFiles == a.before.dataFiles,
		"put the same files into fewer manifests")
}

// checkExpired checks that the dropped data file and its manifest went, and the old manifest lists.
func checkExpired(a *attempt) error {
	// The columns count data files, position deletes, equality deletes, manifests and manifest lists.
	want := []string{"1", "0", "0", "1", strconv.FormatInt(a.before.snapshots-1, 10)}
	if len(a.answer) != 1 || !slices.Equal(a.answer[0][:len(want)], want) {
		return fmt.Errorf("its counts of deleted files are %v, not %v", a.answer, want)
	}
	return a.expect(a.after.snapshots == 1 && a.after.dataFiles == a.before.dataFiles, "keep just the last snapshot")
}

func checkNoOrphans(a *attempt) error {
	if len(a.answer) > 0 {
		return fmt.Errorf("it took %d files for orphans, such as %v", len(a.answer), a.answer[0])
	}
	return nil
}
