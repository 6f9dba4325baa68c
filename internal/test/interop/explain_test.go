//go:build interop

package interop

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// keptTo requires that the turn did what EXPLAIN had announced, and no more.
func (r turn) keptTo(plan peers.Result) {
	r.t.Helper()
	has := func(column string) bool { return slices.Contains(plan.Columns, column) }
	if has("action") {
		action := slices.Index(plan.Columns, "action")
		plan.Rows = slices.DeleteFunc(slices.Clone(plan.Rows), func(row []string) bool { return row[action] == "skip" })
	}
	switch {
	case len(plan.Rows) == 0:
		require.Equal(r.t, r.before.footprint, r.after.footprint, "EXPLAIN announced nothing")
	case has("delete_files"):
		r.keptToRewrite(plan)
	case has("manifests"):
		r.keptToManifests(plan)
	case has("kind"):
		r.keptToCleanup(plan)
	case has("to_snapshot_id"):
		r.keptToMove(plan)
	case has("records"):
		r.keptToImport(plan)
	case has("location"):
		for _, column := range r.result.Columns {
			require.Equal(r.t, r.result.Column(column), plan.Column(column), "%s of a registration", column)
		}
	default:
		require.Equal(r.t, r.result, plan, "a statement that only reads explains itself by its answer")
	}
}

func (r turn) keptToRewrite(plan peers.Result) {
	r.t.Helper()
	data, deleteFiles := r.before.filesNotIn(r.after)
	require.Equal(r.t, len(data), sum(r.t, plan.Column("data_files")), "data files of %v", plan)
	require.Equal(r.t, len(deleteFiles), sum(r.t, plan.Column("delete_files")), "delete files of %v", plan)

	// A group counts the bytes of its data files, or of its delete files if it has none.
	var dataFiles, others int
	for i, n := range plan.Column("data_files") {
		bytes := sum(r.t, plan.Column("input_bytes")[i:i+1])
		if n == "0" {
			others += bytes
		} else {
			dataFiles += bytes
		}
	}
	require.EqualValues(r.t, bytesOf(data), dataFiles, "bytes of %v", plan)
	if len(data) == 0 {
		require.EqualValues(r.t, bytesOf(deleteFiles), others, "bytes of %v", plan)
	}
}

func (r turn) keptToManifests(plan peers.Result) {
	r.t.Helper()
	gone := each(r.before.manifestsNotIn(r.after), func(m manifest) string { return fmt.Sprint(m.Bytes) })
	require.Len(r.t, gone, sum(r.t, plan.Column("manifests")), "manifests of %v", plan)
	require.Equal(r.t, sum(r.t, gone), sum(r.t, plan.Column("input_bytes")), "bytes of %v", plan)
}

func (r turn) keptToCleanup(plan peers.Result) {
	r.t.Helper()
	var announced, done []string
	for i, kind := range plan.Column("kind") {
		name := plan.Column("name")[i]
		if plan.Column("action")[i] == "expire" {
			announced = append(announced, kind+" "+name)
		} else {
			announced = append(announced, strings.TrimPrefix(name, "file:")+" "+plan.Column("bytes")[i])
		}
	}
	done = without(r.before.expirable(), r.after.expirable())
	deleted := without(keys(r.before.disk), keys(r.after.disk))
	for _, name := range deleted {
		if owner, ok := sidecarOf(name); !ok || !slices.Contains(deleted, owner) {
			done = append(done, fmt.Sprintf("%s/%s %d", r.dir(), name, r.before.disk[name]))
		}
	}
	require.ElementsMatch(r.t, done, announced, "A was done, and B announced")
}

// expirable names what an expiry can take out of the metadata, as its plan does.
func (s *state) expirable() []string {
	all := slices.Concat(
		each(s.snapshotIDs(), func(id string) string { return "snapshot " + id }),
		each(keys(s.Refs), func(name string) string { return "ref " + name }))
	for _, schema := range s.Schemas {
		all = append(all, fmt.Sprint("schema ", schema.ID))
	}
	for _, spec := range s.Specs {
		all = append(all, fmt.Sprint("partition spec ", spec.ID))
	}
	return all
}

// sidecarOf returns the file whose Hadoop checksum has the given name.
func sidecarOf(name string) (string, bool) {
	owner, ok := strings.CutSuffix(path.Base(name), ".crc")
	return path.Join(path.Dir(name), strings.TrimPrefix(owner, ".")), ok
}

func (r turn) keptToImport(plan peers.Result) {
	r.t.Helper()
	var announced []string
	for i, name := range plan.Column("file") {
		announced = append(announced, name+" "+plan.Column("records")[i]+" "+plan.Column("bytes")[i])
	}
	added, _ := r.after.filesNotIn(r.before)
	require.ElementsMatch(r.t, each(added, func(f file) string { return fmt.Sprint(f.Path, " ", f.Rows, " ", f.Bytes) }), announced)
}

func (r turn) keptToMove(plan peers.Result) {
	r.t.Helper()
	branch := plan.Column("branch")[0]
	head := func(s *state) string {
		if id := fmt.Sprint(s.Refs[branch].Snapshot); slices.Contains(r.before.snapshotIDs(), id) {
			return id
		}
		return "NULL" // There is none, or it was yet to be made.
	}
	require.Equal(r.t, []string{head(r.before)}, plan.Column("from_snapshot_id"))
	require.Equal(r.t, []string{head(r.after)}, plan.Column("to_snapshot_id"))
	if plan.Column("action")[0] == "commit" {
		added, _ := r.after.filesNotIn(r.before)
		removed, _ := r.before.filesNotIn(r.after)
		require.Regexp(r.t, fmt.Sprintf(`adds %d data .* removes %d$`, len(added), len(removed)), plan.Column("reason")[0])
	}
}
