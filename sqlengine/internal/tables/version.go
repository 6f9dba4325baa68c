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

// Each commit to an Iceberg table makes a snapshot. A branch or a tag, which are both called refs, is a
// name for one. A selector picks such a version of a table. It is one of these prefixes and then an
// argument, and stands either after the "$" of a name or after AS OF.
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

// parseSelector splits a selector into its prefix and its argument. Both are empty for any other text.
func parseSelector(selector string) (by, argument string) {
	for _, by := range []string{byBranch, byTag, bySnapshot, byMillis, byVersion} {
		if len(selector) > len(by) && strings.EqualFold(selector[:len(by)], by) {
			return by, selector[len(by):]
		}
	}
	return "", ""
}

func isSelector(text string) bool {
	by, _ := parseSelector(text)
	return by != ""
}

// suffixed matches a name with a suffix. Both the table's name and a ref's may hold a "$" themselves.
var suffixed = regexp.MustCompile(`(?is)^(.+?)\$((?:branch|tag)_.+|[^$]+)$`)

// splitName splits a name such as t$files or t$branch_x. A name is read that way only if no table has
// it. The suffix is empty if there is none.
func splitName(name string) (stem, suffix string) {
	if m := suffixed.FindStringSubmatch(name); m != nil {
		return m[1], m[2]
	}
	return name, ""
}

// open loads a table, or a branch of one. Those are the two things that can be written.
func open(ctx context.Context, catalog *storage.Catalog, name storage.Name) (*storage.Table, error) {
	t, err := catalog.Table(ctx, name)
	if !errors.Is(err, fault.ErrNoTable) {
		return t, err
	}
	stem, suffix := splitName(name.Table)
	by, branch := parseSelector(suffix)
	if by != byBranch {
		return nil, err
	}

	t, err = catalog.Table(ctx, storage.Name{Namespace: name.Namespace, Table: stem})
	if err != nil {
		return nil, err
	}
	return t.OnBranch(branch)
}

// derivedTable returns the metadata table or the version that the suffix of a name stands for.
func (d database) derivedTable(ctx *sql.Context, name, stem, suffix string) (*table, error) {
	stored, err := d.load(ctx, stem)
	if err != nil {
		return nil, err
	}
	if !isSelector(suffix) {
		return d.metadataTable(ctx, name, stored, suffix)
	}
	stored, err = d.version(ctx, stored, suffix)
	if err != nil {
		return nil, err
	}
	return newTable(d, name, stored.Schema(), stored), nil
}

// tableAsOf returns a table, or one of its metadata tables, at the version that a selector picks.
func (d database) tableAsOf(ctx *sql.Context, name string, asOf any) (*table, error) {
	selector, _ := asOf.(string)
	stored, err := d.load(ctx, name)
	_, hasViewName := ScopeOf(ctx).View(name)
	isView := err != nil && d == System && hasViewName
	if isView || !isSelector(selector) {
		return nil, errAsOf
	}

	stem, suffix := splitName(name)
	switch {
	case err == nil && stored.Name().Table == name:
		suffix = "" // A table has this very name.
	case isSelector(suffix):
		return nil, fault.Errorf(fault.ErrInvalid,
			"%s.%s names a version already; leave out either that or AS OF", stem, suffix)
	case suffix != "" && errors.Is(err, fault.ErrNoTable):
		stored, err = d.load(ctx, stem)
	}
	if err != nil {
		return nil, err
	}

	stored, err = d.version(ctx, stored, selector)
	if err != nil {
		return nil, err
	}
	if suffix != "" {
		return d.metadataTable(ctx, name, stored, suffix)
	}
	return newTable(d, name, stored.Schema(), stored), nil
}

// version returns the version of a table that a selector picks.
func (d database) version(ctx *sql.Context, t *storage.Table, selector string) (*storage.Table, error) {
	scope := ScopeOf(ctx)
	by, argument := parseSelector(selector)
	n, err := strconv.ParseInt(argument, 10, 64)
	isNumber := err == nil
	refs := maps.Collect(t.Metadata().Refs())
	ref, isRef := refs[argument]
	isTag := isRef && ref.SnapshotRefType == icetable.TagRef

	// A number is a snapshot's id, unless only a ref has it as its name.
	isSnapshotID := isNumber && (!isRef || t.Metadata().SnapshotByID(n) != nil)

	switch {
	case (by == bySnapshot || by == byMillis) && !isNumber:
		return nil, fault.Errorf(fault.ErrInvalid, "%s must end in a whole number", selector)
	case by == byMillis:
		return scope.atTime(t, n)
	case by == bySnapshot, by == byVersion && isSnapshotID:
		return scope.at(t, n)
	case isTag && by != byBranch:
		return scope.at(t, ref.SnapshotID)
	case by != byTag && (isRef || argument == mainBranch):
		// A branch is loaded by its name, because a transaction keeps its own writes under that.
		return d.load(ctx, t.Name().Table+"$"+byBranch+argument)
	case isRef:
		return nil, fault.Errorf(fault.ErrInvalid,
			"%q is a branch of %s, not a tag; write %s%[1]s", argument, t.Name(), byBranch)
	default:
		nearest := suggest.Nearest(argument, slices.Sorted(maps.Keys(refs)))
		return nil, fault.Errorf(fault.ErrInvalid,
			"%s has no branch or tag %q%s; see %[1]s.refs", t.Name(), argument, nearest)
	}
}

// atTime returns a table as it was at a time. It goes by the snapshot log, Iceberg's record of which
// snapshot was current when. That log knows of rollbacks, and ignores other branches.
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
