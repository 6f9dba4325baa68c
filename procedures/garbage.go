package procedures

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// cleanupColumns are the columns of the plan of an expiry or an orphan removal.
func cleanupColumns() []Column {
	return []Column{
		{Name: "kind", Type: String},
		{Name: "name", Type: String},
		{Name: "bytes", Type: Long, Nullable: true},
		{Name: "action", Type: String},
		{Name: "reason", Type: String},
	}
}

// A garbageGroup is files for which a plan has the same action and reason.
type garbageGroup struct {
	files          storage.GarbageList
	action, reason string
}

// garbageGroups are the files that a plan lists.
type garbageGroups []garbageGroup

func (groups garbageGroups) empty() bool {
	return !slices.ContainsFunc(groups, func(g garbageGroup) bool { return g.files.Files > 0 })
}

// eachRow visits a row of cleanupColumns for each file.
func (groups garbageGroups) eachRow(ctx context.Context, visit func(row []any) error) error {
	for _, group := range groups {
		err := group.files.Each(ctx, func(g storage.Garbage) error {
			return visit([]any{string(g.Kind), g.Location, g.Size, group.action, group.reason})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// locationRows returns a row for each location that each visits.
func locationRows(each func(ctx context.Context, visit func(location string) error) error) RowStream {
	return func(ctx context.Context, visit func(row []any) error) error {
		return each(ctx, func(location string) error { return visit([]any{location}) })
	}
}

// leftBehind warns of the files that could not be removed.
func leftBehind(disposals ...storage.Disposal) []string {
	left := 0
	var firstErr error
	for _, d := range disposals {
		left += d.Left
		firstErr = cmp.Or(firstErr, d.Err)
	}
	if left == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Could not delete %s, which remove_orphan_files will find again: %v",
		plan.Count(left, "file"), firstErr)}
}

// leftToTheBucket ends the message of a cleanup on a store that deletes nothing.
const leftToTheBucket = " to the bucket's own rules (s3.delete-enabled is false)"

// describeGarbage returns words such as "3 orphan files (2.0 MiB)".
func describeGarbage(garbage storage.Tally, noun string) string {
	return fmt.Sprintf("%s (%s)", plan.Count(garbage.Files, noun), plan.Bytes(garbage.Bytes))
}
