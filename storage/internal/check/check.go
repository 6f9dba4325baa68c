// Package check looks for damage in every snapshot of a table.
package check

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// The problems that a file can have.
const (
	missing     = "missing"
	truncated   = "truncated"
	unreadable  = "unreadable"
	wrongCount  = "wrong count"
	wrongBounds = "wrong bounds"
	dangling    = "dangling"
	unchecked   = "not checked"
)

// A Finding is one problem with one file.
type Finding struct {
	// Harmless says that rows still read rightly.
	Harmless bool
	Kind     string
	Location string
	Problem  string
	Detail   string
	// Snapshot is the newest that has the file.
	Snapshot int64
}

// A Report is the state of a table.
type Report struct {
	Findings []Finding
	// Whole is the newest snapshot with no harmful finding, preferring the
	// current one and its ancestors. It is nil if there is none.
	Whole            *int64
	WholeIsCurrent   bool
	Snapshots, Files int
}

type checker struct {
	fs     fileio.FS
	state  *rewrite.State // has no files; it lends the schema and the readers
	deep   bool
	report Report
	// Whether each manifest and file that has been looked at is whole.
	manifests map[listing]bool
	files     map[snapshot.ID]bool

	mu sync.Mutex // for report and files
}

// A listing is a manifest with its counts, which each manifest list states anew.
type listing struct {
	path        string
	files, rows [3]int64
}

// Table checks that each file of each snapshot is there, with the size and row
// count that its manifest records. With deep it also reads every row.
func Table(ctx context.Context, files fileio.FS, b *budget.Budget, m table.Metadata, deep bool) (Report, error) {
	view, err := snapshot.NewView(files, m)
	if err != nil {
		return Report{}, err
	}
	c := &checker{fs: files, state: rewrite.NewState(view, b), deep: deep, manifests: map[listing]bool{}, files: map[snapshot.ID]bool{}}
	for _, s := range newestFirst(m) {
		whole, err := c.snapshot(ctx, &s)
		if err != nil {
			return Report{}, err
		}
		if whole && c.report.Whole == nil {
			// Deltas can contradict each other although every file is sound.
			if whole, err = c.deleteFiles(ctx, &s); err != nil {
				return Report{}, err
			} else if whole {
				c.report.Whole = &s.SnapshotID
			}
		}
		c.report.Snapshots++
	}
	for id, f := range cleanup.StatisticsFiles(m) {
		if err := c.note(Finding{Harmless: true, Kind: string(f.Kind), Location: f.Location, Snapshot: id}, c.size(ctx, f.Location, f.Size)); err != nil {
			return Report{}, err
		}
	}
	c.report.Files = len(c.files)
	return c.report, nil
}

// newestFirst returns the current snapshot's line, and then the others.
func newestFirst(m table.Metadata) (ordered []table.Snapshot) {
	taken := map[int64]bool{}
	for s := range history.Ancestors(m, m.CurrentSnapshot()) {
		taken[s.SnapshotID] = true
		ordered = append(ordered, *s)
	}
	for _, s := range slices.Backward(m.Snapshots()) {
		if !taken[s.SnapshotID] {
			ordered = append(ordered, s)
		}
	}
	return ordered
}

// A problem is an error that names its kind.
type problem struct{ kind, detail string }

func (p *problem) Error() string { return p.detail }

func problemf(kind, format string, args ...any) error {
	return &problem{kind, fmt.Sprintf(format, args...)}
}

// note records err, if it is a finding. It returns any error that says nothing
// of the table, such as a cancelled context or a failing network.
func (c *checker) note(f Finding, err error) error {
	var p *problem
	switch {
	case err == nil:
		return nil
	case errors.As(err, &p):
		f.Problem = p.kind
	case errors.Is(err, fs.ErrNotExist):
		f.Problem = missing
	case errors.Is(err, fault.ErrDamaged), errors.Is(err, fs.ErrPermission):
		f.Problem = unreadable
	case errors.Is(err, fault.ErrUnsupported):
		f.Problem = unchecked
	default:
		return err
	}
	f.Detail = err.Error()
	f.Harmless = f.Harmless || f.Problem == unchecked
	c.mu.Lock()
	defer c.mu.Unlock()
	c.report.Findings = append(c.report.Findings, f)
	return nil
}

func (c *checker) snapshot(ctx context.Context, s *table.Snapshot) (whole bool, _ error) {
	finding := Finding{Kind: string(cleanup.ManifestList), Location: s.ManifestList, Snapshot: s.SnapshotID}
	list, _, err := snapshot.List(ctx, c.fs, s)
	if err != nil {
		return false, c.note(finding, err)
	}
	whole = true
	for _, m := range list {
		key := listing{m.Path, m.Files, m.Rows}
		if _, seen := c.manifests[key]; !seen {
			if c.manifests[key], err = c.manifest(ctx, m, s.SnapshotID); err != nil {
				return false, err
			}
		}
		whole = whole && c.manifests[key]
	}
	finding.Harmless = true
	return whole, c.note(finding, checkTotals(s, list))
}

// checkTotals compares a snapshot's summary, which no reader relies on for rows,
// with its manifest list.
func checkTotals(s *table.Snapshot, list []manifest.Manifest) error {
	if s.Summary == nil {
		return nil
	}
	totals := manifest.Totals(list)
	for _, key := range slices.Sorted(maps.Keys(totals)) {
		if said := s.Summary.Properties.GetInt64(key, totals[key]); said != totals[key] {
			return problemf(wrongCount, "the snapshot's summary has %s = %d, but its manifests count %d", key, said, totals[key])
		}
	}
	return nil
}

func (c *checker) manifest(ctx context.Context, m manifest.Manifest, snapshotID int64) (whole bool, _ error) {
	finding := Finding{Kind: string(cleanup.Manifest), Location: m.Path, Snapshot: snapshotID}
	files, err := snapshot.Read(ctx, c.fs, c.state.Specs, m)
	if err != nil {
		return false, c.note(finding, err)
	}
	hidden := m.CountedEmpty() && len(files) > 0
	finding.Harmless = !hidden
	if err := c.note(finding, checkCounts(m, files)); err != nil {
		return false, err
	}
	unseen := slices.DeleteFunc(slices.Clone(files), func(f *snapshot.File) bool {
		_, seen := c.files[f.ID]
		return seen
	})
	ctx, stop := c.state.ReadAhead(ctx, c.state.Budget, unseen, 0)
	defer stop()
	err = snapshot.Each(ctx, unseen, func(ctx context.Context, _ int, f *snapshot.File) error {
		err := c.state.Budget.Compute(ctx, func() error { return c.file(ctx, f) })
		c.mu.Lock()
		c.files[f.ID] = err == nil || errors.Is(err, fault.ErrUnsupported)
		c.mu.Unlock()
		return c.note(Finding{Kind: string(cleanup.KindOf(f.Entry)), Location: f.Path, Snapshot: snapshotID}, err)
	})
	return !hidden && !slices.ContainsFunc(files, func(f *snapshot.File) bool { return !c.files[f.ID] }), err
}

// checkCounts compares what the manifest list says of a manifest with its live files.
func checkCounts(m manifest.Manifest, files []*snapshot.File) error {
	var rows int64
	for _, f := range files {
		rows += f.Rows
	}
	saidFiles := m.Files[manifest.Added] + m.Files[manifest.Existing]
	saidRows := m.Rows[manifest.Added] + m.Rows[manifest.Existing]
	switch {
	case m.CountedEmpty() && len(files) > 0:
		return problemf(wrongCount, "the manifest list counts no live files in it, but it has %d, which Spark and Flink therefore skip", len(files))
	case !m.Counted():
		return nil
	case saidFiles != int64(len(files)):
		return problemf(wrongCount, "it has %d live files, but the manifest list counts %d", len(files), saidFiles)
	case saidRows != rows:
		return problemf(wrongCount, "its files have %d rows, but the manifest list counts %d", rows, saidRows)
	}
	return nil
}

// deltas matches a snapshot's deletes to its bases.
func (c *checker) deleteFiles(ctx context.Context, s *table.Snapshot) (whole bool, _ error) {
	view, err := snapshot.NewReader(c.fs).View(ctx, c.state.Metadata, s)
	if err != nil {
		return false, c.note(Finding{Kind: string(cleanup.ManifestList), Location: s.ManifestList, Snapshot: s.SnapshotID}, err)
	}
	for _, d := range view.Deletes {
		if view.Users(d) == 0 {
			c.report.Findings = append(c.report.Findings, Finding{
				Harmless: true, Kind: string(cleanup.KindOf(d.Entry)), Location: d.Path, Snapshot: s.SnapshotID,
				Problem: dangling, Detail: "it applies to no data file; COMPACT 'full' drops it",
			})
		}
	}
	return true, nil
}
