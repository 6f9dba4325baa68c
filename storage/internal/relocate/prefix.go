package relocate

import (
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// A move replaces one prefix of locations with another. A prefix ends with a whole name, so /db/t is none of /db/t2.
type move struct{ from, to string }

// apply returns where a location goes, and false if it lacks the prefix.
// Writers spell schemes differently, so file:/a is /a, and s3a://b is s3://b.
func (m move) apply(location string) (string, bool) {
	return move{from: usualSpelling(m.from), to: m.to}.applyExactly(usualSpelling(location))
}

// applyExactly is apply without regard for other spellings.
func (m move) applyExactly(location string) (string, bool) {
	dir := withSlash(m.from)
	if withSlash(location) == dir {
		return m.to, true
	}
	below, ok := strings.CutPrefix(location, dir)
	// Below another prefix, such a path would lead elsewhere than to the copy, or even back to the table.
	climbs := strings.Contains("/"+below+"/", "/../")
	return withSlash(m.to) + below, ok && !climbs
}

// must is apply for a location that the copy cannot do without. what says what lies there.
func (m move) must(what, location string) (string, error) {
	moved, ok := m.apply(location)
	if !ok {
		return "", fault.Errorf(fault.ErrInvalid,
			"%s, %s, is not under the source prefix %s, so the copy would share it with the table; "+
				"give a prefix that all of the table's paths begin with", what, location, m.from)
	}
	return moved, nil
}

// mustExactly is must for the path of a data file in a table with position deletes. Readers match the two as
// text, so making one spelling of two could delete rows that are alive.
func (m move) mustExactly(what, location string) (string, error) {
	moved, err := m.must(what, location)
	if _, exact := m.applyExactly(location); err == nil && !exact {
		return "", fault.Errorf(fault.ErrInvalid,
			"%s, %s, does not begin with %s letter for letter, as it must in a table with position deletes; "+
				"spell the source prefix as the data files do, or apply the deletes and expire their snapshots",
			what, location, m.from)
	}
	return moved, err
}

func usualSpelling(location string) string {
	if path, ok := strings.CutPrefix(location, "file:///"); ok {
		return "/" + path
	}
	if scheme, rest, ok := strings.Cut(location, "://"); ok {
		return fileio.Scheme(scheme) + "://" + rest
	}
	return strings.TrimPrefix(location, "file:")
}

func withSlash(dir string) string { return strings.TrimSuffix(dir, "/") + "/" }
