package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage"
)

// TestPlans runs the scenarios in testdata. The arguments of a command are table
// properties and options; its input has one file, snapshot or ref on each line.
func TestPlans(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			args := map[string]string{}
			for _, arg := range d.CmdArgs {
				args[arg.Key] = arg.Vals[0]
			}
			if d.Cmd == "expire" || d.Cmd == "retain" {
				return expire(t, d.Cmd, args, lines(d.Input))
			}
			var deleteFiles []*storage.File
			groups, err := rewrite(t, d.Cmd, args, lines(d.Input), &deleteFiles)
			if err != nil {
				return "error: " + err.Error()
			}
			var out strings.Builder
			for _, g := range groups {
				fmt.Fprintf(&out, "%s: %s %s %s", g.Partition, g.Action, names(g.DataFiles), names(append(runs.Pick(deleteFiles, g.Staying), g.DeleteFiles...)))
				if g.Outputs > 0 {
					fmt.Fprintf(&out, " into %d", g.Outputs)
				}
				fmt.Fprintf(&out, "\n  %s\n", g.Outline().Why())
			}
			return out.String()
		})
	})
}

// A line is "KIND NAME key=value ...".
type line struct {
	kind, name string
	values     map[string]string
}

func lines(input string) (parsed []line) {
	for text := range strings.Lines(input) {
		words := strings.Fields(text)
		l := line{words[0], words[1], map[string]string{}}
		for _, word := range words[2:] {
			key, value, _ := strings.Cut(word, "=")
			l.values[key] = value
		}
		parsed = append(parsed, l)
	}
	return parsed
}

func number(t *testing.T, values map[string]string, key string) *int64 {
	text, ok := values[key]
	if !ok {
		return nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	require.NoError(t, err)
	return &n
}

func or(n *int64, def int64) int64 {
	if n == nil {
		return def
	}
	return *n
}

func names(files []*storage.File) (names []string) {
	for _, f := range files {
		names = append(names, f.Path)
	}
	return names
}

// attach makes the delete file d, which is at a position in the list of all, apply to a data file.
func attach(dataFile, d *storage.File, position int) {
	dataFile.Deletes = runs.Set(dataFile.Deletes).With(runs.One(position))
	if d.Kind != storage.EqualityDeletes {
		dataFile.PositionDeletes = append(dataFile.PositionDeletes, d)
	}
	d.DataFiles++
}

// rewrite plans a command, and lists its delete files.
func rewrite(t *testing.T, command string, args map[string]string, input []line, deleteFiles *[]*storage.File) ([]Group, error) {
	kinds := map[string]storage.FileKind{"data": storage.DataFile, "pos": storage.PositionDeletes, "dv": storage.DeletionVector, "eq": storage.EqualityDeletes}
	var all, selected, dangling []*storage.File
	var clusters [][]*storage.File
	for _, l := range input {
		f := &storage.File{
			Path: l.name, Kind: kinds[l.kind], Size: or(number(t, l.values, "size"), 10), Rows: or(number(t, l.values, "rows"), 100),
			Partition: storage.Partition{Name: l.values["in"], Spec: int(or(number(t, l.values, "spec"), 0))}, Obstacle: l.values["obstacle"],
			Job: l.values["job"], Format: l.values["format"],
		}
		if i := number(t, l.values, "cluster"); i != nil {
			if int(*i) == len(clusters) {
				clusters = append(clusters, nil)
			}
			clusters[*i] = append(clusters[*i], f)
		}
		if f.Kind == storage.DataFile {
			all = append(all, f)
			if _, out := l.values["unselected"]; !out {
				selected = append(selected, f)
			}
			continue
		}
		for _, dataFile := range all {
			if slices.Contains(strings.Split(l.values["on"], ","), dataFile.Path) {
				attach(dataFile, f, len(*deleteFiles))
			}
		}
		*deleteFiles = append(*deleteFiles, f)
		f.OtherDataFiles = int(or(number(t, l.values, "elsewhere"), 0))
		f.FileScoped = f.DataFiles == 1 && f.Kind != storage.EqualityDeletes
		if f.DataFiles == 0 {
			dangling = append(dangling, f)
		}
	}
	files := Files{Data: selected, Deletes: dangling, AllData: all, AllDeletes: *deleteFiles, FormatVersion: int(or(number(t, args, "version"), 2))}
	conversion, err := ParseConversion(args)
	if err != nil {
		return nil, err
	}
	files.Convert = conversion.Wanted
	switch command {
	case "minor", "major":
		return Tiers(files, Thresholds{}, Tier(command))[Tier(command)], nil
	case "due":
		triggers, err := ParseThresholds(args, 0)
		for _, f := range all {
			if f.Job != "" {
				f.Label = triggers.Label()
			}
		}
		due := Tiers(files, triggers, Full, Major, Minor)
		return slices.Concat(due[Full], due[Major], due[Minor]), err
	case "full":
		sizes, err := ParseSizes(args, 0)
		if err != nil {
			return nil, err
		}
		return Tiers(files, Thresholds{Sizes: sizes}, Full)[Full], nil
	}
	order := map[string]storage.Order{
		"sort": {Fields: make([]table.SortField, 1)}, "zorder": {Fields: make([]table.SortField, 2), Curve: storage.ZOrder},
	}[command]
	o, err := ParseOptions(args, map[string]string{table.WriteTargetFileSizeBytesKey: "1000"}, 0, order)
	if err != nil {
		return nil, err
	}
	if command != "binpack" {
		o.Sorting = Sorting{Key: command, Overlaps: func([]*storage.File) [][]*storage.File { return clusters }}
	}
	for _, f := range all {
		if f.Job != "" {
			f.Label = o.Label()
		}
	}
	return DataFiles(files, 0, o), nil
}

func expire(t *testing.T, command string, args map[string]string, input []line) string {
	h := History{Refs: map[string]table.SnapshotRef{}, Properties: args}
	for _, l := range input {
		if l.kind == "snapshot" {
			id, err := strconv.ParseInt(l.name, 10, 64)
			require.NoError(t, err)
			s := table.Snapshot{SnapshotID: id, ParentSnapshotID: number(t, l.values, "parent"), TimestampMs: *number(t, l.values, "at")}
			s.Summary = summaryOf(l)
			h.Snapshots = append(h.Snapshots, s)
			continue
		}
		ref := table.SnapshotRef{
			SnapshotID: *number(t, l.values, "to"), SnapshotRefType: table.RefType(l.kind),
			MaxRefAgeMs: number(t, l.values, "ref-age"), MaxSnapshotAgeMs: number(t, l.values, "age"),
		}
		if keep := number(t, l.values, "keep"); keep != nil {
			ref.MinSnapshotsToKeep = new(int(*keep))
		}
		h.Refs[l.name] = ref
	}
	const now = 100
	request := ExpiryRequest{Now: time.UnixMilli(now).UTC(), IgnoreWriters: args["ignore_writers"] == "true"}
	if at := number(t, args, "older_than"); at != nil {
		request.Arguments.Age = Limit{now - *at, "older_than"}
	}
	if n := number(t, args, "retain_last"); n != nil {
		request.Arguments.Count = Limit{*n, "retain_last"}
	}
	if id := number(t, args, "id"); id != nil {
		request.IDs = []int64{*id}
	}
	if command == "retain" {
		request.Policy.Age = Limit{*number(t, args, "age"), "the policy's older_than_days"}
		request.Policy.Count = Limit{*number(t, args, "last"), "the policy's retain_last"}
	}
	decision, err := Expiry(h, request)
	if err != nil {
		return "error: " + err.Error()
	}
	var out strings.Builder
	if command == "retain" && !decision.Next.IsZero() {
		fmt.Fprintf(&out, "next at %d\n", decision.Next.UnixMilli())
	}
	for _, note := range slices.Concat(decision.Notes, decision.Holds) {
		fmt.Fprintf(&out, "note: %s\n", note)
	}
	for _, v := range decision.Verdicts {
		fmt.Fprintf(&out, "%s %d%s: %s\n", map[bool]string{true: "expire", false: "keep"}[v.Expires], v.Snapshot, strings.TrimRight(" "+v.Ref, " "), v.Reason)
	}
	return out.String()
}

// summaryOf gives a snapshot the keys that each writer's source code puts there.
func summaryOf(l line) *table.Summary {
	props := map[string]string{}
	if job := l.values["flink"]; job != "" {
		props["flink.job-id"] = job
		props["flink.operator-id"] = l.values["operator"]
		props["flink.max-committed-checkpoint-id"] = cmp.Or(l.values["checkpoint"], "1")
	}
	if query := l.values["spark"]; query != "" {
		props["spark.sql.streaming.queryId"] = query
	}
	if group := l.values["connect"]; group != "" {
		props["kafka.connect.offsets."+group] = `{"0":1}`
	}
	if id := l.values["wap"]; id != "" {
		props["wap.id"] = id
	}
	return &table.Summary{Operation: table.OpAppend, Properties: props}
}
