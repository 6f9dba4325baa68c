//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sinter/sinter/internal/test/peers"
)

// A turn is one engine's run of a statement.
type turn struct {
	*table
	before, after *state
	result        peers.Result
	err           error
}

// An effect is all that can be seen of a turn, by facet. Each column of the
// result is a facet too. Snapshots are named s1, s2, … by age, or "new".
type effect map[string][]string

func (r turn) effect() effect {
	switch {
	case r.err != nil && r.after != r.before:
		return effect{"outcome": {"refused after a change"}}
	case r.err != nil:
		return effect{"outcome": {"refused"}}
	}
	e := effect{"outcome": {"done"}, "rows": r.after.rows, "deleted": without(keys(r.before.disk), keys(r.after.disk))}
	r.addResult(e)
	r.addFiles(e)
	r.addSnapshots(e)
	r.after.addMetadata(e)

	var names []string
	for i, id := range r.before.snapshotIDs() {
		names = append(names, id, fmt.Sprint("s", i+1))
	}
	for _, id := range without(r.after.snapshotIDs(), r.before.snapshotIDs()) {
		names = append(names, id, "new")
	}
	// Hadoop's listing adds the scheme.
	rename := strings.NewReplacer(append(names, "file:"+r.dir()+"/", "", r.dir()+"/", "")...)
	for facet, values := range e {
		e[facet] = each(values, rename.Replace)
	}
	slices.Sort(e["orphan_file_location"])
	return e
}

func (r turn) addResult(e effect) {
	if len(r.result.Rows) == 0 {
		return // The client prints no header then.
	}
	e["columns"] = r.result.Columns
	for _, column := range r.result.Columns {
		e[column] = r.result.Column(column)
	}
	if !slices.Contains(r.result.Columns, "added_bytes_count") {
		return
	}
	// The size of a delete file is up to its writer, so each engine answers for its own sums.
	_, added := r.after.filesNotIn(r.before)
	_, removed := r.before.filesNotIn(r.after)
	for column, files := range map[string][]file{"added_bytes_count": added, "rewritten_bytes_count": removed} {
		if e[column][0] == strconv.FormatInt(bytesOf(files), 10) {
			e[column] = []string{"true to the files"}
		}
	}
}

func (r turn) addSnapshots(e effect) {
	e["expired"] = without(r.before.snapshotIDs(), r.after.snapshotIDs())
	for _, s := range r.after.Snapshots {
		if slices.Contains(r.before.snapshotIDs(), fmt.Sprint(s.ID)) {
			continue
		}
		commit := fmt.Sprintf("%s on %d %s %s", s.Summary["operation"], s.Parent, s.Summary["source-snapshot-id"], s.Summary["published-wap-id"])
		e["commits"] = append(e["commits"], strings.TrimSpace(commit))
	}
}

func (r turn) addFiles(e effect) {
	data, deleteFiles := r.before.filesNotIn(r.after)
	e["removed data"] = r.before.label(data)
	e["removed delete files"] = r.before.label(deleteFiles)

	data, deleteFiles = r.after.filesNotIn(r.before)
	e["added delete files"] = sorted(each(deleteFiles, func(f file) string { return fmt.Sprintf("%v of %d", f, f.Rows) }))
	rows := map[string]int64{} // Where one output ends and the next begins is up to the writer.
	for _, f := range data {
		rows[f.String()] += f.Rows
	}
	e["added data"] = each(keys(rows), func(name string) string { return fmt.Sprintf("%s of %d", name, rows[name]) })

	if slices.Contains(r.result.Columns, "rewritten_manifests_count") {
		e["removed manifests"] = sorted(each(r.before.manifestsNotIn(r.after), func(m manifest) string { return m.Path }))
	}
}

// label names files of s in a way that is the same in every run of the tests, yet tells them apart.
func (s *state) label(files []file) []string {
	return sorted(each(files, func(f file) string {
		alike := slices.DeleteFunc(s.files("main"), func(o file) bool { return o.String() != f.String() })
		if len(alike) > 1 {
			return fmt.Sprintf("%v#%d", f, slices.Index(alike, f)+1)
		}
		return f.String()
	}))
}

func (m metadata) addMetadata(e effect) {
	id := func(s snapshot) string { return fmt.Sprint(s.ID) }
	e["history"] = each(m.Log, id)
	e["statistics"] = each(m.Statistics, id)
	e["refs"] = each(keys(m.Refs), func(name string) string { return fmt.Sprint(name, " ", m.Refs[name]) })
	e["properties"] = each(keys(m.Properties), func(key string) string {
		var list []any // A name mapping is JSON, which writers lay out as they like.
		if json.Unmarshal([]byte(m.Properties[key]), &list) == nil {
			return fmt.Sprint(key, "=", list)
		}
		return key + "=" + m.Properties[key]
	})
	e["schemas"] = []string{fmt.Sprint(m.Schemas)}
	e["specs"] = []string{fmt.Sprint(m.Specs)}
	for _, order := range m.Orders {
		if order.ID == m.OrderID {
			e["sort order"] = []string{fmt.Sprint(order)}
		}
	}
}
