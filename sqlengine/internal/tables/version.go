package tables

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	icetable "github.com/apache/iceberg-go/table"
	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

const mainBranch = icetable.MainBranch

// A selector picks a version of a table. It is one of these prefixes and then an
// argument, and is either the suffix of a name or the value after AS OF.
const (
	byBranch   = "branch_"
	byTag      = "tag_"
	bySnapshot = "snapshot_id_"
	byMillis   = "at_timestamp_"
	byVersion  = "\x00version_" // a snapshot, branch or tag
)

// AsOfVersion returns the value after AS OF that picks a snapshot's id, a branch or a tag.
func AsOfVersion(version string) string { return byVersion + version }

// AsOfTime returns the value after AS OF that picks the snapshot which was current at a time.
func AsOfTime(t time.Time) string { return byMillis + strconv.FormatInt(t.UnixMilli(), 10) }

func parseSelector(selector string) (by, argument string) {
	for _, by := range []string{byBranch, byTag, bySnapshot, byMillis, byVersion} {
		if len(selector) > len(by) && strings.EqualFold(selector[:len(by)], by) {
			return by, selector[len(by):]
		}
	}
	return "", ""
}

// A table's name and a ref's may both hold a "$".
var suffixed = regexp.MustCompile(`(?is)^(.+?)\$((?:branch|tag)_.+|[^$]+)$`)

// splitName splits t$files or t$branch_x, which is how to read a name that no
// table has. The suffix is empty if there is none.
func splitName(name string) (base, suffix string) {
	if m := suffixed.FindStringSubmatch(name); m != nil {
		return m[1], m[2]
	}
	return name, ""
}

// open loads a table, or a branch of one: the two things that can be written.
func open(ctx context.Context, catalog *storage.Catalog, name storage.Name) (*storage.Table, error) {
	t, err := catalog.Table(ctx, name)
	base, suffix := splitName(name.Table)
	by, branch := parseSelector(suffix)
	if by != byBranch || !errors.Is(err, fault.ErrNoTable) {
		return t, err
	}
	if t, err = catalog.Table(ctx, storage.Name{Namespace: name.Namespace, Table: base}); err != nil {
		return nil, err
	}
	return t.OnBranch(branch)
}

// derivedTable is the metadata table or the version that a name's suffix stands for.
func (d database) derivedTable(ctx *sql.Context, name, base, suffix string) (*table, error) {
	stored, err := d.load(ctx, base)
	if err != nil {
		return nil, err
	}
	if by, _ := parseSelector(suffix); by == "" {
		return d.metadataTable(ctx, name, stored, suffix)
	}
	if stored, err = d.version(ctx, stored, suffix); err != nil {
		return nil, err
	}
	return newTable(d, name, stored.Schema(), stored), nil
}

func (d database) tableAsOf(ctx *sql.Context, name string, asOf any) (*table, error) {
	selector, _ := asOf.(string)
	stored, err := d.load(ctx, name)
	_, isView := ScopeOf(ctx).View(name)
	if by, _ := parseSelector(selector); by == "" || err != nil && d == System && isView {
		return nil, errAsOf
	}
	base, suffix := splitName(name)
	if err == nil && stored.Name().Table == name {
		suffix = ""
	} else if by, _ := parseSelector(suffix); by != "" {
		return nil, fault.Errorf(fault.ErrInvalid, "%s.%s names a version already; leave out either that or AS OF", base, suffix)
	} else if suffix != "" && errors.Is(err, fault.ErrNoTable) {
		stored, err = d.load(ctx, base)
	}
	if err != nil {
		return nil, err
	}
	if stored, err = d.version(ctx, stored, selector); err != nil {
		return nil, err
	}
	if suffix != "" {
		return d.metadataTable(ctx, name, stored, suffix)
	}
	return newTable(d, name, stored.Schema(), stored), nil
}

// version returns the version of a table that a selector picks.
func (d database) version(ctx *sql.Context, t *storage.Table, selector string) (*storage.Table, error) {
	by, argument := parseSelector(selector)
	n, err := strconv.ParseInt(argument, 10, 64)
	isNumber := err == nil
	refs := maps.Collect(t.Metadata().Refs())
	ref, isRef := refs[argument]
	isTag := isRef && ref.SnapshotRefType == icetable.TagRef
	switch {
	case (by == bySnapshot || by == byMillis) && !isNumber:
		return nil, fault.Errorf(fault.ErrInvalid, "%s must end in a whole number", selector)
	case by == byMillis:
		return ScopeOf(ctx).atTime(t, n)
	case by == bySnapshot, by == byVersion && isNumber && (!isRef || t.Metadata().SnapshotByID(n) != nil):
		return ScopeOf(ctx).at(t, n)
	case isTag && by != byBranch:
		return ScopeOf(ctx).at(t, ref.SnapshotID)
	case by != byTag && (isRef || argument == mainBranch):
		// By its name, under which a transaction keeps its own writes.
		return d.load(ctx, t.Name().Table+"$"+byBranch+argument)
	case isRef:
		return nil, fault.Errorf(fault.ErrInvalid, "%q is a branch of %s, not a tag; write %s%[1]s", argument, t.Name(), byBranch)
	}
	return nil, fault.Errorf(fault.ErrInvalid, "%s has no branch or tag %q%s; see %[1]s.refs",
		t.Name(), argument, suggest.Nearest(argument, slices.Sorted(maps.Keys(refs))))
}

// atTime goes by the snapshot log, which knows of rollbacks and ignores other branches.
func (s *Scope) atTime(t *storage.Table, millis int64) (*storage.Table, error) {
	log := slices.Collect(t.Metadata().SnapshotLogs())
	for _, entry := range slices.Backward(log) {
		if entry.TimestampMs <= millis {
			return s.at(t, entry.SnapshotID)
		}
	}
	show := func(ms int64) string { return value.Text(value.Wall(time.UnixMilli(ms), s.Zone)) }
	why := "it has no history yet"
	if len(log) > 0 {
		why = "its retained history starts at " + show(log[0].TimestampMs)
	}
	return nil, fault.Errorf(fault.ErrInvalid, "%s has no snapshot as of %s: %s", t.Name(), show(millis), why)
}
