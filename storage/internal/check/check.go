// Package check looks for damage in every snapshot of a table.
//
// [Run] walks from each snapshot through its manifest list and manifests to its data files
// and delete files, and compares each level with what the level above says of it. A
// manifest or file that several snapshots share is checked once. Damage does not end the
// walk: it becomes a [Finding].
package check

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/spill"
)

// A Report is the state of a table.
type Report struct {
	// Findings are the harmful ones and then the harmless, each in order of location.
	Findings *spill.List[Finding]
	// Harmless counts the latter.
	Harmless int
	// Whole is the newest snapshot with no harmful finding, preferring the
	// current one and its ancestors. It is nil if there is none.
	Whole *int64
	// WholeIsCurrent says that the table needs no rollback to read correctly.
	WholeIsCurrent bool
	// Snapshots and Files count what was checked.
	Snapshots, Files int
}

// Run checks that each file of each snapshot is there, with the size and row
// count that its manifest records. With deep it also reads every row.
func Run(ctx context.Context, t *loaded.Table, deep bool) (Report, error) {
	m := t.Metadata()
	view, err := snapshot.NewView(t.State.Files, m)
	if err != nil {
		return Report{}, err
	}
	c := &checker{
		fs:        t.State.Files,
		state:     rewrite.NewLiveFiles(view, t.Budget),
		deep:      deep,
		manifests: map[listing]bool{},
		files:     newFileStates(),
		findings:  spill.NewSorter(compareFindings),
	}
	defer c.findings.Close()
	if err := c.checkTable(ctx, m); err != nil {
		return Report{}, err
	}
	report := c.report

	// An expiry may have deleted files while they were being checked, which is no damage.
	now, err := t.Newest(ctx)
	if err != nil {
		return Report{}, err
	}
	expiredMeanwhile := map[int64]bool{}
	for _, s := range m.Snapshots() {
		expiredMeanwhile[s.SnapshotID] = true
	}
	for _, s := range now.Metadata.Snapshots() {
		delete(expiredMeanwhile, s.SnapshotID)
	}
	current := m.CurrentSnapshot()
	if current != nil && expiredMeanwhile[current.SnapshotID] {
		return Report{}, fault.Errorf(fault.ErrConflict,
			"the snapshot under the check was expired meanwhile; run it again")
	}
	if err := report.takeFindings(ctx, c.findings, expiredMeanwhile); err != nil {
		return Report{}, err
	}

	if report.Whole != nil {
		report.WholeIsCurrent = current == nil || current.SnapshotID == *report.Whole
	}
	return report, nil
}

// takeFindings puts the findings into the report, but for those of some snapshots.
func (r *Report) takeFindings(ctx context.Context, all *spill.Sorter[numberedFinding], except map[int64]bool) error {
	sorted, err := all.Sorted(ctx)
	if err != nil {
		return err
	}
	defer sorted.Close()
	r.Findings = new(spill.List[Finding])
	return sorted.Each(ctx, func(f numberedFinding) error {
		if except[f.Snapshot] {
			return nil
		}
		if f.Harmless {
			r.Harmless++
		}
		return r.Findings.Add(f.Finding)
	})
}

// A checker's methods record damage in the report. They return only the errors that end the check.
type checker struct {
	fs    fileio.FS
	state *rewrite.LiveFiles // has no files; it lends the schema and the readers
	deep  bool

	// manifests says of each manifest seen so far whether it and its files are whole.
	manifests map[listing]bool

	// files says the same of each file.
	files *fileStates

	findings *spill.Sorter[numberedFinding]
	found    atomic.Int64 // counts them
	report   Report
}

// A listing is a manifest with its counts, which each manifest list states anew.
type listing struct {
	path  string
	files [3]int64
	rows  [3]int64
}

func (c *checker) checkTable(ctx context.Context, m table.Metadata) error {
	for _, s := range newestFirst(m) {
		whole, err := c.checkSnapshot(ctx, &s)
		if err != nil {
			return err
		}
		c.report.Snapshots++
		if !whole || c.report.Whole != nil {
			continue
		}

		// Delete files can contradict each other although every file is sound.
		whole, err = c.checkDeletes(ctx, &s)
		if err != nil {
			return err
		}
		if whole {
			c.report.Whole = &s.SnapshotID
		}
	}

	for id, f := range cleanup.StatisticsFiles(m) {
		finding := Finding{Harmless: true, Kind: string(f.Kind), Location: f.Location, Snapshot: id}
		if err := c.record(finding, c.checkSize(ctx, f.Location, f.Size)); err != nil {
			return err
		}
	}
	c.report.Files = c.files.len()
	return nil
}

// newestFirst returns the current snapshot and its ancestors, and then the other snapshots.
func newestFirst(m table.Metadata) []table.Snapshot {
	var ordered []table.Snapshot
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

func (c *checker) checkSnapshot(ctx context.Context, s *table.Snapshot) (whole bool, err error) {
	finding := aboutManifestList(s)
	list, _, err := snapshot.List(ctx, c.fs, s)
	if err != nil {
		return false, c.record(finding, err)
	}

	whole = true
	for _, m := range list {
		key := listing{path: m.Path, files: m.Files, rows: m.Rows}
		manifestWhole, seen := c.manifests[key]
		if !seen {
			manifestWhole, err = c.checkManifest(ctx, m, s.SnapshotID)
			if err != nil {
				return false, err
			}
			c.manifests[key] = manifestWhole
		}
		whole = whole && manifestWhole
	}

	finding.Harmless = true // No reader takes its rows from a snapshot's summary.
	return whole, c.record(finding, checkTotals(s, list))
}

// checkTotals compares a snapshot's summary with its manifest list.
func checkTotals(s *table.Snapshot, list []manifest.Manifest) error {
	if s.Summary == nil {
		return nil
	}
	totals := manifest.Totals(list)
	for _, key := range slices.Sorted(maps.Keys(totals)) {
		counted := totals[key]
		if said := s.Summary.Properties.GetInt64(key, counted); said != counted {
			return problemf(wrongCount,
				"the snapshot's summary has %s = %d, but its manifests count %d", key, said, counted)
		}
	}
	return nil
}

// checkDeletes matches a snapshot's delete files to its data files, and reports those that apply to none.
func (c *checker) checkDeletes(ctx context.Context, s *table.Snapshot) (whole bool, err error) {
	view, err := snapshot.NewReader(c.fs).View(ctx, c.state.Metadata, s, snapshot.Selection{})
	if err != nil {
		return false, c.record(aboutManifestList(s), err)
	}
	for _, d := range view.Deletes {
		if !view.Dangling(d) {
			continue
		}
		finding := aboutFile(d, s.SnapshotID)
		finding.Harmless = true
		finding.Problem = dangling
		finding.Detail = "it applies to no data file; COMPACT 'full' drops it"
		if err := c.add(finding); err != nil {
			return false, err
		}
	}
	return true, nil
}
