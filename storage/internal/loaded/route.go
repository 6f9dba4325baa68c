package loaded

import (
	"cmp"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/manifest"
)

// A route is the order in which a query goes through the manifests that it cannot rule out.
type route struct {
	stops []stop // oldest first
	// limit is about the most bytes that the files of one piece take.
	limit int64
	// fits says that all stops make one piece, and complete that they are all of the snapshot's data manifests.
	fits, complete bool
}

// A stop is a manifest of data files.
type stop struct {
	path string
	// bytes is about what its files take in a view, and before is the sum for the stops that come earlier.
	bytes, before int64
	// repeated says that the manifest list names it more than once. Its listings are then read together.
	repeated bool
}

// A place is where a piece begins: at a stop, and there at the entry with an ordinal.
type place struct {
	stop, ordinal int
	// keyBytes is what the equality deletes of the piece before took. This one is likely to need them too.
	keyBytes int64
}

// newRoute returns the route through those manifests of a list that mayMatch keeps.
func newRoute(
	list []manifest.Manifest, mayMatch func(manifest.Manifest) bool, schema *iceberg.Schema, limit int64,
) route {
	r := route{limit: limit, complete: true}
	var kept []manifest.Manifest
	for _, m := range list {
		switch {
		case m.Deletes:
		case mayMatch(m):
			kept = append(kept, m)
		default:
			r.complete = false
		}
	}
	slices.SortStableFunc(kept, func(a, b manifest.Manifest) int { return cmp.Compare(a.MinSequence, b.MinSequence) })

	fileBytes := bytesPerDataFile(list, schema)
	positions := map[string]int{}
	var total int64
	for _, m := range kept {
		if i, listed := positions[m.Path]; listed {
			r.stops[i].repeated = true
			continue
		}
		positions[m.Path] = len(r.stops)
		bytes := countFiles(m) * fileBytes
		r.stops = append(r.stops, stop{path: m.Path, bytes: bytes, before: total})
		total += bytes
	}
	r.fits = total <= limit
	return r
}

// countFiles returns a manifest's count of live files, cut down to where a damaged one overflows no sum.
func countFiles(m manifest.Manifest) int64 {
	const most = 1 << 28
	return min(max(m.LiveFiles(), 0), most)
}

// bytesPerDataFile estimates what a data file takes in a view, with its share of the delete files.
func bytesPerDataFile(list []manifest.Manifest, schema *iceberg.Schema) int64 {
	const (
		entryBytes  = 700 // with a usual path
		columnBytes = 35  // the statistics of one
		mostColumns = 100 // Writers keep statistics for no more by default.
	)
	var dataFiles, deleteFiles int64
	for _, m := range list {
		if m.Deletes {
			deleteFiles += countFiles(m)
		} else {
			dataFiles += countFiles(m)
		}
	}
	// Delete files beyond one for each data file are likely to be shared, and smaller pieces would have them too.
	share := min(float64(deleteFiles)/float64(max(dataFiles, 1)), 1)
	columns := min(len(schema.FieldIDs()), mostColumns)
	return int64(entryBytes*(1+share)) + int64(columns)*columnBytes
}

// mostBytes returns the limit for one of several pieces. It is half of the route's, because a piece is
// loaded while the last is still held. But each piece reads its equality deletes anew, so it takes
// at least as many data files as those, or a long run of upserts would need quadratic time.
func (r route) mostBytes(at place) int64 { return max(r.limit/2, 2*at.keyBytes) }

// stopsAt returns the stops of the piece that begins at a place.
func (r route) stopsAt(at place) []stop {
	if r.fits {
		return r.stops
	}
	end := at.stop + 1
	if at.ordinal > 0 {
		return r.stops[at.stop:end]
	}

	// The pieces start small and double, so a query that ends early has read little.
	const firstShare = 16
	start := r.stops[at.stop].before
	size := min(max(start, r.limit/firstShare, 2*at.keyBytes), r.mostBytes(at))
	for end < len(r.stops) && r.stops[end].before+r.stops[end].bytes-start <= size {
		end++
	}
	return r.stops[at.stop:end]
}

// splits reports whether the piece at a place may get only some files of its stop. It then has no other stop.
func (r route) splits(at place) bool {
	if r.fits {
		return false
	}
	s := r.stops[at.stop]
	return at.ordinal > 0 || (!s.repeated && s.bytes > r.mostBytes(at))
}
