package loaded

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/prune"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// Pieces yields the data files that may hold a match of an unbound filter, which may be nil, and
// perhaps others. Each is in one piece, with its delete files. The pieces are for reading only.
//
// It reads no manifest of data files that the filter rules out. If the files of the others fit
// in an eighth of the memory limit they make one piece, and otherwise the oldest manifests come first.
// The table keeps as many pieces as fit in that, since a statement may ask for them many times.
func (t *Table) Pieces(ctx context.Context, filter iceberg.BooleanExpression) iter.Seq2[*rewrite.LiveFiles, error] {
	if filter == nil {
		filter = iceberg.AlwaysTrue{}
	}
	return func(yield func(*rewrite.LiveFiles, error) bool) {
		q := &query{filter: filter}
		var at place
		for {
			p, err := t.piece(ctx, q, at)
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(p.files, nil) || p.last {
				return
			}
			at = p.next
		}
	}
}

// Holding returns, for a change, a view with those data files of t that have the same paths as the
// given ones. A table that fits in one piece is read whole, which its scans have usually done already.
// Of a larger one, only the manifests [snapshot.Around] the files are.
func (t *Table) Holding(ctx context.Context, dataFiles []*snapshot.File) (*rewrite.LiveFiles, error) {
	everything := &query{filter: iceberg.AlwaysTrue{}}
	if err := everything.prepare(ctx, t); err != nil {
		return nil, err
	}
	if everything.route.fits {
		return t.readWhole(ctx)
	}
	return t.Select(ctx, snapshot.Holding(dataFiles))
}

// readWhole returns all live files of a table that fits in one piece. The first call reads its manifests.
func (t *Table) readWhole(ctx context.Context) (*rewrite.LiveFiles, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.whole != nil {
		return t.whole, nil
	}
	var err error
	t.whole, err = t.Select(ctx, snapshot.Selection{})
	return t.whole, err
}

func (t *Table) hasReadWhole() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.whole != nil
}

// A piece is some of the files for a filter.
type piece struct {
	filter iceberg.BooleanExpression
	at     place

	files *rewrite.LiveFiles
	bytes int64
	// next is where the following piece begins, unless this is the last.
	next place
	last bool
}

// A query is one pass through a table's pieces.
type query struct {
	filter iceberg.BooleanExpression

	// prepare sets these, once a piece has to be read.
	route     *route
	manifests prune.ManifestFilter
	mayMatch  prune.Filter
}

// piece returns the piece of a query that begins at a place.
func (t *Table) piece(ctx context.Context, q *query, at place) (piece, error) {
	if p, ok := t.pieces.find(q.filter, at); ok {
		return p, nil
	}
	p, err := t.readPiece(ctx, q, at)
	if err != nil {
		return piece{}, err
	}
	p.filter = q.filter
	p.at = at
	t.pieces.keep(p, t.Budget.Spare())
	return p, nil
}

func (t *Table) readPiece(ctx context.Context, q *query, at place) (piece, error) {
	if t.overlay != nil {
		p, err := t.overlay.under.piece(ctx, q, at)
		if err != nil {
			return piece{}, err
		}
		p.files = t.overlay.apply(p.files, p.last)
		return p, nil
	}

	if err := q.prepare(ctx, t); err != nil {
		return piece{}, err
	}
	// The whole view serves every filter, and a commit too.
	if at == (place{}) && (t.hasReadWhole() || (q.route.fits && q.route.complete)) {
		files, err := t.readWhole(ctx)
		if err != nil {
			return piece{}, err
		}
		return piece{files: files, bytes: bytesOf(files), last: true}, nil
	}
	return q.read(ctx, t, at)
}

func (q *query) prepare(ctx context.Context, t *Table) error {
	if q.route != nil {
		return nil
	}
	specs, err := t.Specs()
	if err != nil {
		return err
	}
	q.mayMatch, err = prune.New(t.Schema, q.filter)
	if err != nil {
		return err
	}
	q.manifests, err = prune.NewManifestFilter(t.Schema, specs, q.filter)
	if err != nil {
		return err
	}
	list, err := t.Manifests(ctx)
	if err != nil {
		return err
	}
	mayMatch := func(m manifest.Manifest) bool { return q.manifests.MayMatch(m) && t.HasManifest(m) }
	q.route = new(newRoute(list, mayMatch, t.Schema, t.Budget.Spare()))
	q.route.complete = q.route.complete && t.addedBy == nil
	return nil
}

// read loads the piece that begins at a place.
func (q *query) read(ctx context.Context, t *Table, at place) (piece, error) {
	stops := q.route.stopsAt(at)
	window := map[string]bool{}
	for _, s := range stops {
		window[s.path] = true
	}
	var cut *cutter
	if q.route.splits(at) {
		cut = &cutter{from: at.ordinal, room: q.route.mostBytes(at)}
	}

	files, err := t.Select(ctx, snapshot.Selection{
		Manifests: q.manifests.MayMatch,
		Window:    func(m manifest.Manifest) bool { return window[m.Path] },
		Files: func(f *snapshot.File) bool {
			return f.Kind == snapshot.Data && t.HasFile(f) && q.mayMatch(f) && (cut == nil || cut.takes(f))
		},
		Purpose: snapshot.Reading,
	})
	if err != nil {
		return piece{}, err
	}

	next := place{stop: at.stop + len(stops)}
	if cut != nil && cut.end > 0 {
		next = place{stop: at.stop, ordinal: cut.end}
	}
	for _, d := range files.Deletes {
		if d.Kind == snapshot.Equality {
			next.keyBytes += d.Bytes()
		}
	}
	return piece{files: files, bytes: bytesOf(files), next: next, last: next.stop == len(q.route.stops)}, nil
}

// A cutter takes the matching files of one manifest, from an ordinal on, until it has no more room.
// Each piece reads the manifest anew, so fixed ranges of ordinals would waste passes if few files match.
type cutter struct {
	from int
	room int64 // in bytes
	end  int   // the ordinal of the first file that found no room, or 0
}

// takes must be given each file once, in the manifest's order, as it is when a view is loaded for reading.
func (c *cutter) takes(f *snapshot.File) bool {
	switch {
	case f.Ordinal < c.from, c.end > 0:
		return false
	case c.room < 0:
		c.end = f.Ordinal
		return false
	}
	c.room -= f.Bytes()
	return true
}

// bytesOf estimates the memory of a view.
func bytesOf(files *rewrite.LiveFiles) int64 {
	const viewBytes, manifestBytes = 16 << 10, 300
	bytes := viewBytes + int64(len(files.Manifests))*manifestBytes
	for _, f := range slices.Concat(files.DataFiles, files.Deletes) {
		bytes += f.Bytes()
	}
	return bytes
}

// keptPieces are the pieces that a table has read last. They are safe for concurrent use.
type keptPieces struct {
	mu     sync.Mutex
	pieces []piece // oldest first
	bytes  int64
}

func (k *keptPieces) find(filter iceberg.BooleanExpression, at place) (piece, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, p := range k.pieces {
		if p.at == at && p.filter.Equals(filter) {
			return p, true
		}
	}
	return piece{}, false
}

// keep adds a piece, and drops the oldest until the rest fit the limit.
// A piece that is too large by itself stays only if its query has no other.
func (k *keptPieces) keep(p piece, limit int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pieces = append(k.pieces, p)
	k.bytes += p.bytes
	least := 0
	if p.at == (place{}) && p.last {
		least = 1
	}
	for k.bytes > limit && len(k.pieces) > least {
		k.bytes -= k.pieces[0].bytes
		k.pieces = slices.Delete(k.pieces, 0, 1)
	}
}
