package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A Regroup is a plan to rewrite manifests so that each covers a narrow range of partitions,
// which lets a query skip most of them. It changes no data file or delete file.
type Regroup struct {
	Groups []*Group
	sortBy []int // indexes of the spec's fields
}

// A Group is the manifests of one partition spec that list data files, or those that list delete files.
type Group struct {
	Deletes    bool
	Manifests  []Manifest
	spec       int
	targetSize int64

	// written are the manifests that the last attempt to commit wrote. The next attempt can use
	// them if it replaces the same manifests and the table has the same format version.
	written        []manifest.Manifest
	writtenFrom    []listedKey
	writtenVersion int
}

// Bytes returns the total size of the group's manifests.
func (g *Group) Bytes() int64 {
	var size int64
	for _, m := range g.Manifests {
		size += m.Length
	}
	return size
}

// Outputs returns how many manifests of the target size the group fills. The sizes come from
// the manifest list and may be wrong, so the result is kept between one and the number of files.
func (g *Group) Outputs() int {
	var files int64
	for _, m := range g.Manifests {
		files += m.LiveFiles()
	}
	filled := (g.Bytes()-1)/g.targetSize + 1
	return int(max(min(filled, files), 1))
}

// Rewrites reports whether the group is worth rewriting. One manifest that would stay one is not.
func (g *Group) Rewrites() bool {
	return len(g.Manifests) > 1 || g.Outputs() > 1
}

// NewRegroup plans to rewrite a view's manifests of one partition spec. The files are sorted by
// the partition fields that sortBy names, or by all of them if it is empty. The view needs no files.
func NewRegroup(v *View, specID int, sortBy []string) (*Regroup, error) {
	spec := v.Specs[specID]
	if spec == nil {
		return nil, fault.Errorf(fault.ErrInvalid,
			"the table has no partition spec %d; its current one is %d", specID, v.Metadata.DefaultPartitionSpec())
	}
	indexes, err := sortFieldIndexes(spec, sortBy)
	if err != nil {
		return nil, err
	}
	policy, err := ManifestPolicy(v.Metadata.Properties())
	if err != nil {
		return nil, err
	}

	r := &Regroup{sortBy: indexes}
	for _, deletes := range []bool{false, true} {
		g := &Group{Deletes: deletes, spec: specID, targetSize: policy.targetSize}
		for _, m := range v.Manifests {
			if m.Spec == specID && m.Deletes == deletes {
				g.Manifests = append(g.Manifests, m)
			}
		}
		if len(g.Manifests) > 0 {
			r.Groups = append(r.Groups, g)
		}
	}
	return r, nil
}

func sortFieldIndexes(spec *partition.Spec, sortBy []string) ([]int, error) {
	var names []string
	for _, f := range spec.Fields {
		names = append(names, f.Name)
	}
	if len(sortBy) == 0 {
		sortBy = names
	}

	var indexes []int
	for _, name := range sortBy {
		i := slices.Index(names, name)
		if i < 0 {
			known := cmp.Or(strings.Join(names, ", "), "none")
			return nil, fault.Errorf(fault.ErrInvalid,
				"cannot sort manifests by %q; the partition fields of spec %d are: %s", name, spec.ID, known)
		}
		indexes = append(indexes, i)
	}
	return indexes, nil
}

// Without takes the manifests at some paths out of the plan.
func (r *Regroup) Without(paths map[string]bool) {
	for _, g := range r.Groups {
		g.Manifests = slices.DeleteFunc(g.Manifests, func(m Manifest) bool { return paths[m.Path] })
	}
}

// Edit returns the edit that replaces those planned manifests which current still has. It is
// called for each attempt to commit, and writes a group's new manifests again only if it must.
// The view needs no files.
func (r *Regroup) Edit(ctx context.Context, b *budget.Budget, fs fileio.FS, current *View) (Edit, error) {
	edit := Edit{Operation: table.OpReplace}
	for _, g := range r.Groups {
		if !g.Rewrites() {
			continue
		}
		manifests := g.stillIn(current)
		var from []listedKey
		for _, m := range manifests {
			from = append(from, listedKeyOf(m.Manifest))
			edit.RemoveManifests = append(edit.RemoveManifests, m.Path)
		}

		// Another writer may list the same manifests in another order.
		slices.SortStableFunc(from, func(a, b listedKey) int { return strings.Compare(a.path, b.path) })
		if !slices.Equal(from, g.writtenFrom) || g.writtenVersion != current.Metadata.Version() {
			written, err := r.write(ctx, b, fs, current, g, manifests)
			if err != nil {
				return Edit{}, fmt.Errorf("rewrite manifests: %w", err)
			}
			g.written = written
			g.writtenFrom = from
			g.writtenVersion = current.Metadata.Version()
		}
		edit.AddManifests = append(edit.AddManifests, g.written...)
	}
	return edit, nil
}

// stillIn returns those of the group's manifests that a view has, as the view has them.
func (g *Group) stillIn(v *View) []Manifest {
	planned := map[string]bool{}
	for _, m := range g.Manifests {
		planned[m.Path] = true
	}
	return filter(v.Manifests, func(m Manifest) bool { return planned[m.Path] })
}

// Bytes returns the total sizes of the manifests that a result of r.Edit removes and adds.
func (r *Regroup) Bytes(edit Edit) (removed, added int64) {
	sizes := map[string]int64{}
	for _, g := range r.Groups {
		for _, m := range g.Manifests {
			sizes[m.Path] = m.Length
		}
	}
	for _, path := range edit.RemoveManifests {
		removed += sizes[path]
	}
	for _, m := range edit.AddManifests {
		added += m.Length
	}
	return removed, added
}

const (
	// maxRunBytes is how much each worker sorts at a time, if the memory limit allows.
	maxRunBytes = 8 << 20
	// expansion is about how many times larger entries are in memory than in a manifest.
	expansion = 8
)

// write sorts the files of some of a group's manifests, and lists them in new ones.
func (r *Regroup) write(
	ctx context.Context, b *budget.Budget, fs fileio.FS, v *View, g *Group, manifests []Manifest,
) ([]manifest.Manifest, error) {
	if len(manifests) == 0 {
		return nil, nil
	}
	w, err := newWriter(v, fs)
	if err != nil {
		return nil, err
	}
	out, err := w.newOutput(manifestKind{spec: g.spec, deletes: g.Deletes})
	if err != nil {
		return nil, err
	}
	defer out.abort()

	// Half of the memory is for the runs, and half for garbage and the buffers of files.
	const shares = 2 * maxWorkers
	runBytes := min(maxRunBytes, b.Reservable()/shares)
	release, err := b.Reserve(ctx, min(shares*runBytes, expansion*max(g.Bytes(), 0)))
	if err != nil {
		return nil, err
	}
	defer release()

	sorter := &entrySorter{spec: out.spec, sortBy: r.sortBy, runBytes: int(runBytes)}
	defer sorter.spill.Close()
	runs, files, err := sorter.read(ctx, w, manifests)
	if err != nil {
		return nil, err
	}

	// The number of outputs is an estimate. As in Java, one may be a fifth larger than the target.
	out.maxBytes = max(out.maxBytes, out.maxBytes+out.maxBytes/5)
	out.background = workers(ctx) - 1
	err = writeSorted(ctx, sorter, runs, out, files, g.Outputs())
	return out.written, err
}

// writeSorted merges runs that have so many files in all into about so many manifests.
func writeSorted(ctx context.Context, sorter *entrySorter, runs []*run, out *output, total, manifests int) error {
	advance := progress.Start(ctx, progress.Write, total)
	perManifest := (total-1)/manifests + 1
	var (
		files    int // in the current manifest
		previous partition.Tuple
	)
	err := sorter.merge(ctx, runs, func(g segment) error {
		return g.each(func(e manifest.Encoded) error {
			// Readers skip whole manifests, so files that sort alike stay together.
			if files >= perManifest && (len(sorter.sortBy) == 0 || sorter.compare(previous, g.partition) != 0) {
				if err := out.flush(ctx); err != nil {
					return err
				}
				files = 0
			}
			files++
			advance()
			previous = g.partition
			return out.add(ctx, e, g.partition)
		})
	})
	if err != nil {
		return err
	}
	return out.flush(ctx)
}
