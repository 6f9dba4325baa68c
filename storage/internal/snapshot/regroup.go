package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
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
	targetSize int64

	// written are the manifests that the last attempt to commit wrote. The next attempt can use
	// them if it replaces the same manifests and the table has the same format version.
	written        []manifest.Manifest
	writtenFrom    []manifestKey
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
		files += int64(len(m.Live))
	}
	filled := (g.Bytes()-1)/g.targetSize + 1
	return int(max(min(filled, files), 1))
}

// Rewrites reports whether the group is worth rewriting. One manifest that would stay one is not.
func (g *Group) Rewrites() bool {
	return len(g.Manifests) > 1 || g.Outputs() > 1
}

// NewRegroup plans to rewrite a view's manifests of one partition spec. The files are sorted by
// the partition fields that sortBy names, or by all of them if it is empty.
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
		g := &Group{Deletes: deletes, targetSize: policy.targetSize}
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

// Without takes out of the plan every manifest that lists one of the given files.
func (r *Regroup) Without(files []*File) {
	ids := map[ID]bool{}
	for _, f := range files {
		ids[f.ID] = true
	}
	for _, g := range r.Groups {
		g.Manifests = slices.DeleteFunc(g.Manifests, func(m Manifest) bool {
			return slices.ContainsFunc(m.Live, func(f *File) bool { return ids[f.ID] })
		})
	}
}

// Edit returns the edit that replaces those planned manifests which current still has. It is
// called for each attempt to commit, and writes a group's new manifests again only if it must.
func (r *Regroup) Edit(ctx context.Context, fs fileio.FS, current *View) (Edit, error) {
	live := map[string]Manifest{}
	for _, m := range current.Manifests {
		live[m.Path] = m
	}

	edit := Edit{Operation: table.OpReplace}
	for _, g := range r.Groups {
		if !g.Rewrites() {
			continue
		}
		var (
			from  []manifestKey
			files []*File
		)
		for _, planned := range g.Manifests {
			if m, ok := live[planned.Path]; ok {
				from = append(from, keyOf(m.Manifest))
				files = append(files, m.Live...)
				edit.RemoveManifests = append(edit.RemoveManifests, m.Path)
			}
		}

		if !slices.Equal(from, g.writtenFrom) || g.writtenVersion != current.Metadata.Version() {
			written, err := r.write(ctx, fs, current, files, g.Outputs())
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

// write sorts files, and lists them in about the given number of new manifests.
func (r *Regroup) write(
	ctx context.Context, fs fileio.FS, v *View, files []*File, outputs int,
) ([]manifest.Manifest, error) {
	w, err := newWriter(v, fs)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(files, r.compare)

	var written []manifest.Manifest
	perManifest := (len(files)-1)/outputs + 1
	for len(files) > 0 {
		n := min(perManifest, len(files))
		// Readers skip whole manifests, so files that sort alike stay together.
		for len(r.sortBy) > 0 && n < len(files) && r.compare(files[n-1], files[n]) == 0 {
			n++
		}
		for _, f := range files[:n] {
			w.queue(f, manifest.Existing)
		}
		files = files[n:]

		manifests, err := w.flush(ctx)
		if err != nil {
			return nil, err
		}
		written = append(written, manifests...)
	}
	return written, nil
}

// compare orders files by their partition values.
func (r *Regroup) compare(a, b *File) int {
	for _, i := range r.sortBy {
		if c := primitive.CompareNullsFirst(a.Partition.Values[i], b.Partition.Values[i]); c != 0 {
			return c
		}
	}
	return 0
}
