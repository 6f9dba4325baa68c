package procedures

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A Preview is what the plan of an expiry or an orphan removal has shown to a person. A run
// [Within] it plans afresh, but then takes nothing that the preview lacks.
type Preview struct {
	// A plan can list a million files, so only a hash of each is kept.
	seed   maphash.Seed
	listed []uint64
	sorted sync.Once // before the first search of listed
}

// NewPreview returns a preview that has listed nothing.
func NewPreview() *Preview {
	return &Preview{seed: maphash.MakeSeed()}
}

// Add records the kind and name columns of a row of a plan. It must not be called once a run has begun.
func (p *Preview) Add(kind, name string) {
	p.listed = append(p.listed, p.hash(kind, name))
}

// Len returns the number of rows that were added. Each takes 8 bytes.
func (p *Preview) Len() int { return len(p.listed) }

func (p *Preview) has(kind, name string) bool {
	p.sorted.Do(func() { slices.Sort(p.listed) })
	_, found := slices.BinarySearch(p.listed, p.hash(kind, name))
	return found
}

func (p *Preview) hash(kind, name string) uint64 {
	return maphash.Comparable(p.seed, [2]string{kind, name})
}

func (p *Preview) hasVerdict(v plan.Verdict) bool {
	return p.has(verdictSubject(v))
}

func (p *Preview) hasFile(g storage.Garbage) bool {
	return p.has(string(g.Kind), g.Location)
}

type previewKey struct{}

// Within returns a context in which cleanups keep to a preview.
func Within(ctx context.Context, p *Preview) context.Context {
	return context.WithValue(ctx, previewKey{}, p)
}

// IsWithinPreview reports whether a context has a preview. Its work must then stay in this process.
func IsWithinPreview(ctx context.Context) bool { return previewOf(ctx) != nil }

// previewOf returns the preview of a context, or nil.
func previewOf(ctx context.Context) *Preview {
	p, _ := ctx.Value(previewKey{}).(*Preview)
	return p
}
