package cleanup

import (
	"context"
	"hash/maphash"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/spill"
)

// A Set has an item for each of any number of files, in order of their resolved paths. It never changes.
type Set[T any] struct {
	members *spill.List[member[T]]
	paths   *pathFilter
	// resolver has resolved the members, and so must resolve whatever is matched with them.
	resolver *fileio.Resolver
}

// A member is an item of a set, and the file that it is about. The fields are exported for package spill.
type member[T any] struct {
	URI  fileio.URI
	Item T
}

// compareURIs orders by path first, because orphan removal looks for a path in every store.
func compareURIs(a, b *fileio.URI) int {
	if order := strings.Compare(a.Path, b.Path); order != 0 {
		return order
	}
	if order := strings.Compare(a.Scheme, b.Scheme); order != 0 {
		return order
	}
	return strings.Compare(a.Authority, b.Authority)
}

// A SetBuilder makes a Set.
type SetBuilder[T any] struct {
	resolver *fileio.Resolver
	members  *spill.Sorter[member[T]]

	mu    sync.Mutex
	paths *pathFilter
}

// NewSetBuilder returns a builder without items. compare orders the items whose locations
// resolve to the same file. Of those that it finds equal, the set keeps one.
func NewSetBuilder[T any](resolver *fileio.Resolver, compare func(a, b *T) int) *SetBuilder[T] {
	members := spill.NewSorter(func(a, b *member[T]) int {
		if order := compareURIs(&a.URI, &b.URI); order != 0 {
			return order
		}
		return compare(&a.Item, &b.Item)
	})
	return &SetBuilder[T]{resolver: resolver, members: members, paths: newPathFilter()}
}

// Add adds an item about the file at a location. It is safe for concurrent use.
func (b *SetBuilder[T]) Add(location string, item T) error {
	u := b.resolver.File(location)
	b.mu.Lock()
	b.paths.add(u.Path)
	b.mu.Unlock()
	return b.members.Add(member[T]{URI: u, Item: item})
}

// Set returns the set of the items, and closes the builder.
func (b *SetBuilder[T]) Set(ctx context.Context) (*Set[T], error) {
	members, err := b.members.Sorted(ctx)
	if err != nil {
		return nil, err
	}
	return &Set[T]{members: members, paths: b.paths, resolver: b.resolver}, nil
}

// Close frees the builder's disk space at once. It may be called again.
func (b *SetBuilder[T]) Close() { b.members.Close() }

// FileSet returns the set of the files that walk visits. It keeps every spelling of a location.
func FileSet(ctx context.Context, walk func(visit func(File) error) error) (*Set[File], error) {
	b := NewSetBuilder(new(fileio.Resolver), func(a, b *File) int { return strings.Compare(a.Location, b.Location) })
	defer b.Close()
	if err := walk(func(f File) error { return b.Add(f.Location, f) }); err != nil {
		return nil, err
	}
	return b.Set(ctx)
}

// Len returns the number of items.
func (s *Set[T]) Len() int { return s.members.Len() }

// Close frees the set's disk space at once. The set must not be used afterwards.
func (s *Set[T]) Close() { s.members.Close() }

// Each calls visit for each item, in order.
func (s *Set[T]) Each(ctx context.Context, visit func(T) error) error {
	return s.members.Each(ctx, func(m member[T]) error { return visit(m.Item) })
}

// EachFile calls visit with the items about each file, in order.
func (s *Set[T]) EachFile(ctx context.Context, visit func([]T) error) error {
	var file fileio.URI
	var items []T
	err := s.members.Each(ctx, func(m member[T]) error {
		if len(items) > 0 && m.URI != file {
			if err := visit(items); err != nil {
				return err
			}
			items = nil
		}
		file = m.URI
		items = append(items, m.Item)
		return nil
	})
	if err != nil || len(items) == 0 {
		return err
	}
	return visit(items)
}

// match calls visit for each member, in order, with the needs that have its path.
func (s *Set[T]) match(ctx context.Context, n *needs, visit func(m member[T], samePath []need) error) error {
	sorted, err := n.sort(ctx)
	if err != nil {
		return err
	}
	cursor := sorted.Cursor()
	next, more, err := cursor.Next(ctx)
	if err != nil {
		return err
	}

	var samePath []need
	return s.members.Each(ctx, func(m member[T]) error {
		if len(samePath) > 0 && samePath[0].URI.Path != m.URI.Path {
			samePath = samePath[:0]
		}
		for more && next.URI.Path <= m.URI.Path {
			if next.URI.Path == m.URI.Path {
				samePath = append(samePath, next)
			}
			next, more, err = cursor.Next(ctx)
			if err != nil {
				return err
			}
		}
		return visit(m, samePath)
	})
}

// subset returns the members that keep accepts, given the needs that have their paths.
func (s *Set[T]) subset(
	ctx context.Context, n *needs, keep func(m member[T], samePath []need) (bool, error),
) (*Set[T], error) {
	kept := &Set[T]{members: new(spill.List[member[T]]), paths: newPathFilter(), resolver: s.resolver}
	err := s.match(ctx, n, func(m member[T], samePath []need) error {
		ok, err := keep(m, samePath)
		if err != nil || !ok {
			return err
		}
		kept.paths.add(m.URI.Path)
		return kept.members.Add(m)
	})
	if err != nil {
		kept.Close()
		return nil, err
	}
	return kept, nil
}

// A pathFilter remembers paths by a few bits of their hashes. It may take a path for one
// that it has, but never the reverse, so it only saves the work of comparing them whole.
type pathFilter struct {
	seed   maphash.Seed
	hashes *roaring.Bitmap
}

// filterBits is how many bits of a hash are kept. They bound a filter at 8 MiB.
const filterBits = 26

func newPathFilter() *pathFilter { return &pathFilter{seed: maphash.MakeSeed(), hashes: roaring.New()} }

func (f *pathFilter) hash(path string) uint32 {
	return uint32(maphash.String(f.seed, path) >> (64 - filterBits))
}

func (f *pathFilter) add(path string) { f.hashes.Add(f.hash(path)) }

func (f *pathFilter) mayHave(path string) bool { return f.hashes.Contains(f.hash(path)) }
