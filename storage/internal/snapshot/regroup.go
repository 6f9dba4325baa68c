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
	"github.com/sinter/sinter/storage/internal/primitive"
)

// A Regroup rewrites manifests so that each covers a narrow range of partitions.
type Regroup struct {
	Groups []*Group
	sortBy []int // positions in the spec
}

// A Group is the manifests of one spec and content.
type Group struct {
	Deletes   bool
	Manifests []Manifest
	target    int64

	// What an earlier attempt wrote, from which manifests, and in which format version.
	written []manifest.Manifest
	from    []manifestKey
	version int
}

// Bytes returns the size of the manifests.
func (g *Group) Bytes() (n int64) {
	for _, m := range g.Manifests {
		n += m.Length
	}
	return n
}

// Outputs returns how many manifests they fill at the target size. Their lengths are
// the manifest list's word, so it keeps the answer between one and one for each file.
func (g *Group) Outputs() int {
	var files int64
	for _, m := range g.Manifests {
		files += int64(len(m.Live))
	}
	filled := (g.Bytes()-1)/g.target + 1
	return int(max(min(filled, files), 1))
}

// Rewrites reports whether there is anything to gain.
func (g *Group) Rewrites() bool { return len(g.Manifests) > 1 || g.Outputs() > 1 }

// Without leaves out the manifests that list any of the given files.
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

// NewRegroup plans to rewrite a view's manifests of one spec.
func NewRegroup(v *View, specID int, sortBy []string) (*Regroup, error) {
	spec := v.Specs[specID]
	if spec == nil {
		return nil, fault.Errorf(fault.ErrInvalid, "the table has no partition spec %d; its current one is %d", specID, v.Metadata.DefaultPartitionSpec())
	}
	var names []string
	for _, f := range spec.Fields {
		names = append(names, f.Name)
	}
	if len(sortBy) == 0 {
		sortBy = names
	}
	r := &Regroup{}
	for _, name := range sortBy {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, fault.Errorf(fault.ErrInvalid, "cannot sort manifests by %q; the partition fields of spec %d are: %s", name, specID, cmp.Or(strings.Join(names, ", "), "none"))
		}
		r.sortBy = append(r.sortBy, i)
	}
	policy, err := ManifestPolicy(v.Metadata.Properties())
	for _, deletes := range []bool{false, true} {
		g := &Group{Deletes: deletes, target: policy.target}
		for _, m := range v.Manifests {
			if m.Spec == specID && m.Deletes == deletes {
				g.Manifests = append(g.Manifests, m)
			}
		}
		if len(g.Manifests) > 0 {
			r.Groups = append(r.Groups, g)
		}
	}
	return r, err
}

// Edit returns the edit that swaps the planned manifests which current still
// has for new ones. It writes those again only if that set has changed.
func (r *Regroup) Edit(ctx context.Context, fs fileio.FS, current *View) (Edit, error) {
	edit := Edit{Operation: table.OpReplace}
	live := map[string]Manifest{}
	for _, m := range current.Manifests {
		live[m.Path] = m
	}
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
		if !slices.Equal(from, g.from) || g.version != current.Metadata.Version() {
			written, err := r.write(ctx, fs, current, files, g.Outputs())
			if err != nil {
				return Edit{}, fmt.Errorf("rewrite manifests: %w", err)
			}
			g.written = written
			g.from = from
			g.version = current.Metadata.Version()
		}
		edit.AddManifests = append(edit.AddManifests, g.written...)
	}
	return edit, nil
}

// Bytes returns the sizes of the manifests that an edit of r's removes and adds.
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

func (r *Regroup) write(ctx context.Context, fs fileio.FS, v *View, files []*File, outputs int) (written []manifest.Manifest, _ error) {
	slices.SortStableFunc(files, r.compare)
	w, err := newWriter(v, fs)
	if err != nil {
		return nil, err
	}
	for share := (len(files)-1)/outputs + 1; len(files) > 0; {
		n := min(share, len(files))
		// Readers skip whole manifests, so files that sort alike stay together.
		for len(r.sortBy) > 0 && n < len(files) && r.compare(files[n-1], files[n]) == 0 {
			n++
		}
		for _, f := range files[:n] {
			w.put(f, manifest.Existing)
		}
		more, err := w.flush(ctx)
		if err != nil {
			return nil, err
		}
		written = append(written, more...)
		files = files[n:]
	}
	return written, nil
}

func (r *Regroup) compare(a, b *File) int {
	for _, i := range r.sortBy {
		switch x, y := a.Partition.Values[i], b.Partition.Values[i]; {
		case x == nil && y == nil:
		case x == nil:
			return -1
		case y == nil:
			return 1
		case primitive.Compare(x, y) != 0:
			return primitive.Compare(x, y)
		}
	}
	return 0
}
