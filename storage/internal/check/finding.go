package check

import (
	"errors"
	"fmt"
	"io/fs"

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

func aboutManifestList(s *table.Snapshot) Finding {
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

	c.mu.Lock()
	defer c.mu.Unlock()
	c.report.Findings = append(c.report.Findings, f)
	return nil
}
