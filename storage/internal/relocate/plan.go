package relocate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/metafile"
	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/spill"
)

// Options are described at storage.RelocationOptions.
type Options struct {
	SourcePrefix, TargetPrefix string
	StartVersion, EndVersion   string
	Staging                    string
	NoFileList                 bool
}

// A Kind is what a file of the copy is. A file names only files of earlier kinds.
type Kind int

// The kinds. Those from PositionDeletes on are rewritten, and the others are copied as they are.
const (
	Data Kind = iota
	EqualityDeletes
	Statistics
	PositionDeletes
	Manifest
	ManifestList
	Metadata
	kinds
)

// Rewritten reports whether the files of a kind name other files.
func (k Kind) Rewritten() bool { return k >= PositionDeletes }

func (k Kind) String() string {
	return [kinds]string{
		"data file", "equality-delete file", "statistics file", "position-delete file",
		"manifest", "manifest list", "metadata file",
	}[k]
}

// A Tally counts files, and the bytes that they have in the table.
type Tally struct {
	Files int
	Bytes int64
}

// A file is one that has to be copied.
type file struct {
	Kind Kind
	Path string // in the table
	Size int64
}

func compareFiles(a, b *file) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), strings.Compare(a.Path, b.Path))
}

// A Plan has the files of a copy. It holds a record of each manifest in memory, and spills the other lists.
type Plan struct {
	// LatestVersion is the name of the copy's newest metadata file.
	LatestVersion string
	// Staging is the directory that Run writes to.
	Staging string
	// Tallies counts the files to copy, by Kind.
	Tallies [kinds]Tally
	// DeleteEntries counts the position-delete files to rewrite, and each vector of the Puffin files.
	DeleteEntries int
	// GoneVersions counts the metadata files that the log names, but that have been deleted.
	GoneVersions int

	files      fileio.FS
	budget     *budget.Budget
	move       move
	noFileList bool

	// since is nil unless the copy is incremental.
	since *increment
	// toCopy is in the order of Kind.
	toCopy *spill.List[file]
	// manifests and deleteFiles are all that the new snapshots have, even those that an earlier copy took.
	manifests   []manifest.Manifest
	deleteFiles *spill.List[deleteFile]
}

// A planner collects the files of a Plan. Its sorters drop those that it finds again.
type planner struct {
	*Plan
	found        *spill.Sorter[file]
	foundDeletes *spill.Sorter[deleteFile]
	// respelled is a data file that has the source prefix only in another spelling, if there is one.
	respelled atomic.Pointer[string]
}

// NewPlan reads a table's metadata files and manifests, and refuses if a path in them lacks the source prefix.
func NewPlan(ctx context.Context, t *loaded.Table, opts Options) (*Plan, error) {
	if err := checkCopyable(t.State); err != nil {
		return nil, err
	}
	p := &planner{
		Plan: &Plan{
			Staging:    stagingDir(t.State, opts.Staging),
			files:      t.State.Files,
			budget:     t.Budget,
			move:       move{from: opts.SourcePrefix, to: opts.TargetPrefix},
			noFileList: opts.NoFileList,
		},
		found:        spill.NewSorter(compareFiles),
		foundDeletes: spill.NewSorter(compareDeleteFiles),
	}
	defer p.found.Close()
	defer p.foundDeletes.Close()

	end, err := p.findVersions(ctx, t.State, opts)
	if err != nil {
		return nil, err
	}
	if err := p.findStatistics(end); err != nil {
		return nil, err
	}
	if err := p.findManifests(ctx, end); err != nil {
		return nil, err
	}
	if err := snapshot.Each(ctx, p.manifests, p.findInManifest); err != nil {
		return nil, err
	}
	if err := p.finish(ctx); err != nil {
		return nil, err
	}
	return p.Plan, nil
}

func checkCopyable(state catalog.State) error {
	if state.Location == "" {
		return fault.Errorf(fault.ErrUnsupported,
			"the catalog does not say where the metadata file of %s is", state.Name)
	}
	return catalog.CheckUnencrypted(state.Name, state.Metadata)
}

// Check refuses places where the copy would harm the table, or could not be read.
func (opts Options) Check() error {
	if !fileio.Portable(opts.TargetPrefix) || !fileio.Portable(opts.Staging) {
		// What follows a "?" may be a signature, so the message does not repeat it.
		return fault.Errorf(fault.ErrInvalid, `the target prefix or the staging location has a "?" or "#", `+
			"which other engines take for the end of the path; give one without")
	}

	var paths fileio.Resolver
	source := paths.Dir(opts.SourcePrefix)
	if paths.Dir(opts.TargetPrefix) == source {
		return fault.Errorf(fault.ErrInvalid,
			"the source prefix and the target prefix are the same place, so the copy would overwrite the table")
	}
	if opts.Staging != "" && paths.Dir(opts.Staging) == source {
		return fault.Errorf(fault.ErrInvalid,
			"the staging location is the source prefix, so the staged files would overwrite the table's; give another")
	}
	return nil
}

// findVersions finds the metadata files of the copy, and returns what the last of them holds.
func (p *planner) findVersions(ctx context.Context, current catalog.State, opts Options) (table.Metadata, error) {
	end := current
	if opts.EndVersion != "" {
		var err error
		end, err = findVersion(ctx, current, opts.EndVersion)
		if err != nil {
			return nil, err
		}
	}
	p.LatestVersion = path.Base(end.Location)

	versions := versionsOf(end)
	if opts.StartVersion != "" {
		start, err := findVersion(ctx, current, opts.StartVersion)
		if err != nil {
			return nil, err
		}
		i := slices.Index(versions, start.Location)
		if i < 0 {
			return nil, fault.Errorf(fault.ErrInvalid,
				"the start version %s does not come before the end version %s", opts.StartVersion, p.LatestVersion)
		}
		// As in Spark, the end version is copied even if it is the start version.
		versions = versions[min(i+1, len(versions)-1):]
		p.since = &increment{start: start.Metadata, snapshots: map[int64]bool{}}
	}

	// The newest comes first, since its paths make the clearest error.
	for _, location := range slices.Backward(versions) {
		err := p.addVersion(ctx, location)
		// A full copy can do without an earlier version. An increment learns from each what is new.
		if errors.Is(err, fs.ErrNotExist) && location != end.Location && p.since == nil {
			p.GoneVersions++
		} else if err != nil {
			return nil, err
		}
	}
	if p.since != nil {
		// In later format versions, the sequence numbers tell what an unknown snapshot has added.
		p.since.all = p.since.start.Version() == 1 && p.since.hasGap()
	}
	return end.Metadata, nil
}

func (p *planner) addVersion(ctx context.Context, location string) error {
	text, err := catalog.ReadJSON(ctx, p.files, location)
	if err != nil {
		return err
	}
	m, err := metafile.Parse(text)
	if err != nil {
		return fault.Errorf(fault.ErrDamaged, "metadata file %s cannot be parsed: %w", location, err)
	}
	if _, err := p.move.metadata(text); err != nil {
		return err
	}

	if p.since != nil {
		p.since.add(m)
	}
	return p.add(Metadata, location, int64(len(text)))
}

// add adds a file to the copy. It is safe for concurrent use.
func (p *planner) add(kind Kind, location string, size int64) error {
	if _, err := p.move.must("a "+kind.String(), location); err != nil {
		return err
	}
	return p.found.Add(file{Kind: kind, Path: location, Size: size})
}

// findStatistics takes only those of the last version. An expiry may have deleted the others.
func (p *planner) findStatistics(end table.Metadata) error {
	var copied map[string]int64
	if p.since != nil {
		copied = statisticsOf(p.since.start)
	}
	for location, size := range statisticsOf(end) {
		if _, has := copied[location]; has {
			continue
		}
		if err := p.add(Statistics, location, size); err != nil {
			return err
		}
	}
	return nil
}

// findManifests reads the manifest lists of the snapshots that an earlier copy lacks.
func (p *planner) findManifests(ctx context.Context, end table.Metadata) error {
	var mu sync.Mutex
	seen := map[string]bool{}
	return snapshot.Each(ctx, end.Snapshots(), func(ctx context.Context, _ int, s table.Snapshot) error {
		if p.since != nil && !p.since.snapshots[s.SnapshotID] {
			return nil
		}
		list, size, err := snapshot.List(ctx, p.files, &s)
		if err != nil {
			return err
		}
		if s.ManifestList != "" {
			if err := p.add(ManifestList, s.ManifestList, size); err != nil {
				return err
			}
		}

		mu.Lock()
		defer mu.Unlock()
		for _, m := range list {
			if !seen[m.Path] {
				seen[m.Path] = true
				m.Partitions = nil // They are most of the record's memory.
				p.manifests = append(p.manifests, m)
			}
		}
		return nil
	})
}

// findInManifest adds a manifest and its files to the copy, as far as they are new.
func (p *planner) findInManifest(ctx context.Context, _ int, m manifest.Manifest) error {
	if p.since.isNew(m.SnapshotID, m.Sequence) {
		if err := p.add(Manifest, m.Path, m.Length); err != nil {
			return err
		}
	} else if !m.Deletes {
		return nil
	}

	return p.withContents(ctx, m.Path, m.Length, func(data []byte) error {
		r := manifest.NewReader(bytes.NewReader(data), int64(len(data)), m)
		defer r.Close()
		for r.Next() {
			if err := p.addEntry(&r.Entry); err != nil {
				return err
			}
		}
		return r.Err()
	})
}

func (p *planner) addEntry(e *manifest.Entry) error {
	// Even a deleted entry must move, since Java's expiry of the copy may delete the file that it names.
	if _, err := p.move.must("a data file or delete file", e.Path); err != nil || e.Status == manifest.Deleted {
		return err
	}

	if _, exact := p.move.applyExactly(e.Path); !exact && e.Content == manifest.Data {
		p.respelled.Store(new(e.Path))
	}
	if e.ReferencedDataFile != nil {
		what := "the data file that " + e.Path + " deletes from"
		if _, err := p.move.mustExactly(what, *e.ReferencedDataFile); err != nil {
			return err
		}
	}

	isNew := p.since.isNew(e.SnapshotID, e.FileSequence)
	switch {
	case e.Content == manifest.PositionDeletes:
		d := deleteFile{Path: e.Path, Format: strings.ToUpper(e.Format), Rows: e.Rows, Size: e.Size, New: isNew}
		if e.ContentOffset != nil {
			d.Offset = *e.ContentOffset
		}
		if err := d.checkFormat(); err != nil {
			return err
		}
		return p.foundDeletes.Add(d)
	case !isNew:
		return nil
	case e.Content == manifest.EqualityDeletes:
		return p.add(EqualityDeletes, e.Path, e.Size)
	}
	return p.add(Data, e.Path, e.Size)
}

// finish sorts and counts what was found.
func (p *planner) finish(ctx context.Context) error {
	entries, err := p.foundDeletes.Sorted(ctx)
	if err != nil {
		return err
	}
	defer entries.Close()
	if dataFile := p.respelled.Load(); dataFile != nil && entries.Len() > 0 {
		_, err := p.move.mustExactly("a data file", *dataFile)
		return err
	}

	p.deleteFiles = new(spill.List[deleteFile])
	last := ""
	err = entries.Each(ctx, func(d deleteFile) error {
		if d.New {
			p.DeleteEntries++
		}
		if d.Path == last {
			return nil
		}
		last = d.Path
		if d.New {
			if err := p.add(PositionDeletes, d.Path, d.Size); err != nil {
				return err
			}
		}
		return p.deleteFiles.Add(d)
	})
	if err != nil {
		return err
	}

	p.toCopy, err = p.found.Sorted(ctx)
	if err != nil {
		return err
	}
	return p.toCopy.Each(ctx, func(f file) error {
		p.Tallies[f.Kind].Files++
		p.Tallies[f.Kind].Bytes += f.Size
		return nil
	})
}

// withContents calls use with the contents of a file of about some size, once there is memory for them.
func (p *Plan) withContents(ctx context.Context, location string, size int64, use func([]byte) error) error {
	// The file, its rewritten form and a copy that was staged before may be held at once.
	const copies = 3
	snapshot.MarkIO(ctx, location, size)
	release, err := p.budget.Reserve(ctx, copies*min(max(size, 0), p.budget.Bytes()))
	if err != nil {
		return err
	}
	defer release()

	data, err := p.files.Read(ctx, location)
	if err != nil {
		return fmt.Errorf("read a file that the copy needs: %w", err)
	}
	return use(data)
}
