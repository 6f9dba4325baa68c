package check

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/cleanup"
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

// A Finding is one problem with one file. It has the fields of storage.Finding, which describes them.
type Finding struct {
	Harmless bool
	Kind     string
	Location string
	Problem  string
	Detail   string
	Snapshot int64
}

// A numberedFinding has its place in the order of finding, which tells it from an equal
// one, as for two deletion vectors in one file. The fields are exported for package spill.
type numberedFinding struct {
	Finding
	Number int64
}

// compareFindings puts the harmful findings first.
func compareFindings(a, b *numberedFinding) int {
	switch {
	case a.Harmless == b.Harmless:
		return cmp.Or(strings.Compare(a.Location, b.Location), cmp.Compare(a.Number, b.Number))
	case a.Harmless:
		return 1
	}
	return -1
}

// aboutManifestList is about the snapshot itself if that names its manifests without a list.
func aboutManifestList(s *table.Snapshot) Finding {
	if s.ManifestList == "" {
		return Finding{Kind: "snapshot", Location: strconv.FormatInt(s.SnapshotID, 10), Snapshot: s.SnapshotID}
	}
	return Finding{Kind: string(cleanup.ManifestList), Location: s.ManifestList, Snapshot: s.SnapshotID}
}

func aboutFile(f *snapshot.File, snapshotID int64) Finding {
	return Finding{Kind: string(cleanup.KindOf(f.Entry)), Location: f.Path, Snapshot: snapshotID}
}

// A problem is an error that says which of the problems above it is.
type problem struct {
	kind   string
	detail string
}

func (p *problem) Error() string { return p.detail }

func problemf(kind, format string, args ...any) error {
	return &problem{kind: kind, detail: fmt.Sprintf(format, args...)}
}

// record adds a finding to the report if err tells of damage. It returns any error that
// says nothing of the table, such as a cancelled context or a failing network.
func (c *checker) record(f Finding, err error) error {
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
		f.Harmless = true
	default:
		return err
	}
	f.Detail = err.Error()
	return c.add(f)
}

// add adds a finding to the report. It is safe for concurrent use.
func (c *checker) add(f Finding) error {
	return c.findings.Add(numberedFinding{Finding: f, Number: c.found.Add(1)})
}
