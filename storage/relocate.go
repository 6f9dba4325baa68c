package storage

import (
	"context"
	"slices"

	"github.com/sinter/sinter/storage/internal/relocate"
)

// RelocationOptions say where a copy of a table is to be, and which versions it is to have.
type RelocationOptions struct {
	// SourcePrefix begins every location in the table's metadata, and TargetPrefix takes its place.
	SourcePrefix, TargetPrefix string
	// StartVersion, if set, names the metadata file up to which the copy has been made before.
	// EndVersion, if set, names the last one to copy, in place of the current one.
	StartVersion, EndVersion string
	// Staging is the directory for the rewritten files. The default is a new one beside the table's metadata file.
	Staging string
	// NoFileList leaves out the list of the files to copy.
	NoFileList bool
}

// A Relocation is a plan to prepare a copy of a table. It changes none of the table's files.
type Relocation struct {
	// LatestVersion is the name of the copy's newest metadata file.
	LatestVersion string
	// Staging is the directory that Run writes to.
	Staging string
	// Kinds has the files of the copy, from its metadata files down to its data files.
	Kinds []RelocatedFiles
	// Manifests counts those that are rewritten, and DeleteFiles the position-delete files and deletion vectors.
	Manifests, DeleteFiles int
	// GoneVersions counts the metadata files that the log names, but that have been deleted.
	GoneVersions int
	// BlocksOrphanRemoval says that orphan removal would take the staged files for those of another table.
	BlocksOrphanRemoval bool

	plan *relocate.Plan
}

// RelocatedFiles are the files of one kind, such as "manifest list", with the sizes that they have in the table.
type RelocatedFiles struct {
	Kind string
	// Rewritten says that they are copied from the staging directory, and not from the table.
	Rewritten bool
	Tally
}

// PlanRelocation finds the files that a copy of the table needs. It refuses a staging
// directory in which another table, the catalog or Sinter keeps files.
func (t *Table) PlanRelocation(ctx context.Context, opts RelocationOptions) (*Relocation, error) {
	if err := relocate.Options(opts).Check(); err != nil {
		return nil, err
	}
	if opts.Staging != "" {
		if err := t.catalog.warehouse.CheckOwns(ctx, t.loaded.Name(), opts.Staging, "staged"); err != nil {
			return nil, err
		}
	}
	plan, err := relocate.NewPlan(ctx, t.loaded, relocate.Options(opts))
	if err != nil {
		return nil, err
	}

	r := &Relocation{
		LatestVersion:       plan.LatestVersion,
		Staging:             plan.Staging,
		Manifests:           plan.Tallies[relocate.Manifest].Files,
		DeleteFiles:         plan.DeleteEntries,
		GoneVersions:        plan.GoneVersions,
		BlocksOrphanRemoval: relocate.AmongData(t.Metadata(), plan.Staging),
		plan:                plan,
	}
	for i, files := range slices.Backward(plan.Tallies[:]) {
		kind := relocate.Kind(i)
		r.Kinds = append(r.Kinds, RelocatedFiles{Kind: kind.String(), Rewritten: kind.Rewritten(), Tally: Tally(files)})
	}
	return r, nil
}

// Run writes the rewritten files to the staging directory. It returns the location of a list in CSV,
// which says for each file of the copy where it is and where it has to go, or "" with NoFileList.
func (r *Relocation) Run(ctx context.Context) (fileList string, err error) { return r.plan.Run(ctx) }
