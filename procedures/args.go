package procedures

import (
	"strings"

	"github.com/sinter/sinter/internal/fault"
)

// Parameters that several procedures have.
var (
	tableParam = Param{
		Name:     "table",
		Type:     String,
		Required: true,
		Help:     "The table, as `[[catalog.]db.]table`.",
	}
	deletesParam = Param{
		Name:    "max_concurrent_deletes",
		Type:    Int,
		Default: "8",
		Help:    "How many files to delete at once.",
	}
	whereParam = Param{
		Name: "where",
		Type: String,
		Help: "A predicate. It picks whole files that may hold a match, and never filters rows.",
	}
	streamParam = Param{
		Name:    "stream_results",
		Type:    Bool,
		Default: "false",
		Help:    sparkOnly,
	}
	snapshotParam = Param{
		Name:     "snapshot_id",
		Type:     Long,
		Required: true,
		Help:     "The snapshot.",
	}
)

// sparkOnly is the help of a parameter that is there so that Spark's calls run unchanged.
const sparkOnly = "Tunes Spark's own execution. Accepted with a warning that it has no effect."

// positive returns an int argument that must be 1 or more, or 0 if it is absent.
func positive(args Args, name string) (int, error) {
	n, given := args[name].(int32)
	if given && n < 1 {
		return 0, fault.Errorf(fault.ErrInvalid, "%s is %d; it must be 1 or more", name, n)
	}
	return int(n), nil
}

// noEffect returns a warning for each of the named arguments that was given.
func noEffect(args Args, names ...string) []string {
	var warnings []string
	for _, name := range names {
		if _, given := args[name]; given {
			warnings = append(warnings, onlyTunesSpark(name))
		}
	}
	return warnings
}

func onlyTunesSpark(name string) string {
	return name + " only tunes Spark, and has no effect here"
}

// checkAbsolute refuses a path that would depend on the server's working directory.
func checkAbsolute(what, location string) error {
	if !strings.HasPrefix(location, "/") && !strings.Contains(location, ":/") {
		return fault.Errorf(fault.ErrInvalid, "%s is %q; it must be an absolute path or a URI", what, location)
	}
	return nil
}

// arg returns an argument whose type Request.Plan has checked, or the zero value if it is absent.
func arg[T any](args Args, name string) T {
	v, _ := args[name].(T)
	return v
}

// optional is arg for an argument whose zero value has a meaning. It returns nil if the argument is absent.
func optional[T any](args Args, name string) *T {
	if v, given := args[name].(T); given {
		return &v
	}
	return nil
}
