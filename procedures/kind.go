package procedures

import "slices"

// A Kind is what a job does, as its history, its log lines and the metrics name it.
// It is a tier, or else the name of a procedure that runs as a job.
type Kind string

// The kinds of work that the service starts by itself.
const (
	KindFull           Kind = "full"
	KindMajor          Kind = "major"
	KindMinor          Kind = "minor"
	KindManifests      Kind = "rewrite_manifests"
	KindTableStats     Kind = "compute_table_stats"
	KindPartitionStats Kind = "compute_partition_stats"
	KindExpiry         Kind = "expire_snapshots"
	KindOrphans        Kind = "remove_orphan_files"
	// KindCheck is the service's periodic look at all tables, which queues the others.
	KindCheck Kind = "check"
)

// tiers are the kinds of compaction, in the order in which they take files.
var tiers = []Kind{KindFull, KindMajor, KindMinor}

// JobKinds returns every kind that a table's job can have.
func JobKinds() []Kind {
	kinds := slices.Clone(tiers)
	for _, p := range Builtin() {
		if p.job {
			kinds = append(kinds, Kind(p.Name))
		}
	}
	return kinds
}

// IsTier reports whether k is full, major or minor.
func (k Kind) IsTier() bool { return slices.Contains(tiers, k) }

// Compacts reports whether a job of this kind rewrites data files or delete files.
func (k Kind) Compacts() bool {
	if k.IsTier() {
		return true
	}
	return slices.ContainsFunc(declared, func(p *Procedure) bool { return p.compacts && Kind(p.Name) == k })
}
