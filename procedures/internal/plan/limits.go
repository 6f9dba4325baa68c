package plan

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/sinter/sinter/internal/setting"
)

// The table properties that steer an expiry: Iceberg's, and those that Athena's VACUUM reads.
const (
	MaxSnapshotAge = "history.expire.max-snapshot-age-ms"
	MinSnapshots   = "history.expire.min-snapshots-to-keep"
	maxRefAge      = "history.expire.max-ref-age-ms"

	AthenaMaxAge        = "vacuum_max_snapshot_age_seconds"
	AthenaMinSnapshots  = "vacuum_min_snapshots_to_keep"
	AthenaMetadataFiles = "vacuum_max_metadata_files_to_keep"
)

// DefaultAge is how long Iceberg keeps a snapshot unless it is told otherwise.
const DefaultAge = 5 * 24 * time.Hour

const millisPerSecond = 1000

// Iceberg's defaults, for a table that has neither a setting nor a policy.
var (
	defaultAge   = Limit{Value: DefaultAge.Milliseconds(), By: MaxSnapshotAge}
	defaultCount = Limit{Value: 1, By: MinSnapshots}
)

// A Limit is an age in milliseconds or a count, with the name of the setting
// that gave it. The zero Limit is not set.
type Limit struct {
	Value int64
	By    string
}

// IsSet reports whether some setting gave the limit.
func (l Limit) IsSet() bool { return l.By != "" }

// Generous returns the limit that keeps the most, and the first of those that keep as much.
func Generous(limits ...Limit) Limit {
	var most Limit
	for _, l := range limits {
		if !l.IsSet() {
			continue
		}
		if !most.IsSet() || l.Value > most.Value {
			most = l
		}
	}
	return most
}

// Limits keep the snapshots that are not older than Age, and the last Count of each branch.
type Limits struct {
	Age   Limit
	Count Limit
}

// TableLimits are what a table's properties ask an expiry to keep.
type TableLimits struct {
	Iceberg   Limits
	Athena    Limits
	MaxRefAge Limit
	// MetadataFiles is the least number of earlier metadata files to keep.
	MetadataFiles Limit
}

// ParseTableLimits reads a table's properties. A limit that they lack is not set.
func ParseTableLimits(props map[string]string) (TableLimits, error) {
	var errs []error
	read := func(key string) Limit {
		if _, set := props[key]; !set {
			return Limit{}
		}
		n, err := setting.Int(props, key, 0, 0)
		errs = append(errs, err)
		return Limit{Value: n, By: key}
	}
	limits := TableLimits{
		Iceberg:       Limits{Age: read(MaxSnapshotAge), Count: read(MinSnapshots)},
		Athena:        Limits{Age: read(AthenaMaxAge), Count: read(AthenaMinSnapshots)},
		MaxRefAge:     read(maxRefAge),
		MetadataFiles: read(AthenaMetadataFiles),
	}

	// Athena gives its age in seconds.
	seconds := min(limits.Athena.Age.Value, math.MaxInt64/millisPerSecond)
	limits.Athena.Age.Value = seconds * millisPerSecond
	return limits, errors.Join(errs...)
}

// A bound is the age or the count that is in force for an expiry.
type bound struct {
	Limit
	// floor says that a branch's own setting may keep more than Limit, but not less.
	// Otherwise the branch's setting replaces it, as in Java.
	floor bool
}

// newBound applies the one rule: an argument wins, and without one the most generous of the policy
// and the table's properties does. fallback stands in for Iceberg's property where there is no policy.
func newBound(argument, policy, iceberg, athena, fallback Limit) bound {
	if argument.IsSet() {
		return bound{Limit: argument}
	}
	if !policy.IsSet() {
		iceberg = cmp.Or(iceberg, fallback)
	}
	return bound{
		Limit: Generous(policy, iceberg, athena),
		floor: policy.IsSet() || athena.IsSet(),
	}
}

// forBranch returns the limit of a branch that may have a setting of its own.
func (b bound) forBranch(own Limit) Limit {
	if b.floor {
		return Generous(b.Limit, own)
	}
	return cmp.Or(own, b.Limit)
}
