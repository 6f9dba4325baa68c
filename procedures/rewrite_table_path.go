package procedures

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

func init() { declare(rewriteTablePath()) }

func rewriteTablePath() *Procedure {
	return &Procedure{
		Name: "rewrite_table_path",
		Help: "Prepares [a copy of a table](../how-to/copy-a-table.md) under another path. It stages the files that " +
			"hold paths, rewritten, and lists all files to copy. It changes nothing in the table.",
		Access: Administers,
		Params: []Param{
			tableParam,
			{
				Name:     "source_prefix",
				Type:     String,
				Path:     true,
				Required: true,
				Help:     "What every path of the table begins with.",
			},
			{
				Name:     "target_prefix",
				Type:     String,
				Path:     true,
				Required: true,
				Help:     "What takes its place in the copy.",
			},
			{
				Name: "start_version",
				Type: String,
				Help: "The `latest_version` of an earlier call. Only what has come since is staged and listed.",
			},
			{
				Name:    "end_version",
				Type:    String,
				Default: "the current one",
				Help:    "The name of the last metadata file to copy.",
			},
			{
				Name:    "staging_location",
				Type:    String,
				Path:    true,
				Default: "a new folder beside the table's metadata file",
				Help:    "Where the rewritten files and the list go.",
			},
			{Name: "create_file_list", Type: Bool, Default: "true", Help: "Write the list of files to copy."},
		},
		Columns: []Column{
			{Name: "latest_version", Type: String, Nullable: true},
			{Name: "file_list_location", Type: String, Nullable: true},
			{Name: "rewritten_manifest_file_paths_count", Type: Int, Nullable: true},
			{Name: "rewritten_delete_file_paths_count", Type: Int, Nullable: true},
		},
		Explain: []Column{
			{Name: "kind", Type: String},
			{Name: "action", Type: String},
			{Name: "files", Type: Int},
			{Name: "bytes", Type: Long},
		},
		Planner: planRelocation,
	}
}

func planRelocation(ctx context.Context, env Env, args Args) (Plan, error) {
	opts, err := relocationOptions(args)
	if err != nil {
		return nil, err
	}
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	relocation, err := t.PlanRelocation(ctx, opts)
	if err != nil {
		return nil, err
	}
	return relocationPlan{relocation}, nil
}

func relocationOptions(args Args) (storage.RelocationOptions, error) {
	for _, name := range []string{"source_prefix", "target_prefix", "staging_location"} {
		if location, given := args[name].(string); given {
			if err := checkAbsolute(name, location); err != nil {
				return storage.RelocationOptions{}, err
			}
		}
	}
	for _, name := range []string{"start_version", "end_version"} {
		if version, given := args[name].(string); given && strings.TrimSpace(version) == "" {
			return storage.RelocationOptions{}, fault.Errorf(fault.ErrInvalid,
				"%s is empty; give the name of a metadata file, or leave it out", name)
		}
	}

	createFileList, given := args["create_file_list"].(bool)
	return storage.RelocationOptions{
		SourcePrefix: arg[string](args, "source_prefix"),
		TargetPrefix: arg[string](args, "target_prefix"),
		StartVersion: arg[string](args, "start_version"),
		EndVersion:   arg[string](args, "end_version"),
		Staging:      arg[string](args, "staging_location"),
		NoFileList:   given && !createFileList,
	}, nil
}

type relocationPlan struct{ relocation *storage.Relocation }

func (p relocationPlan) Explain() Result {
	result := Result{Warnings: p.warnings()}
	for _, files := range p.relocation.Kinds {
		action := "list"
		if files.Rewritten {
			action = "rewrite"
		}
		if files.Files > 0 {
			result.Rows = append(result.Rows, []any{files.Kind, action, int32(files.Files), files.Bytes})
		}
	}
	return result
}

func (p relocationPlan) Run(ctx context.Context) (Result, error) {
	r := p.relocation
	fileList, err := r.Run(ctx)
	if err != nil {
		return Result{}, err
	}

	var staged, all storage.Tally
	for _, files := range r.Kinds {
		all = all.Plus(files.Tally)
		if files.Rewritten {
			staged = staged.Plus(files.Tally)
		}
	}
	return Result{
		Rows: [][]any{{r.LatestVersion, cmp.Or(fileList, "N/A"), int32(r.Manifests), int32(r.DeleteFiles)}},
		Message: fmt.Sprintf("Staged %s in %s; the copy takes %s (%s)",
			plan.Count(staged.Files, "file"), r.Staging, plan.Count(all.Files, "file"), plan.Bytes(all.Bytes)),
		Warnings: p.warnings(),
	}, nil
}

func (p relocationPlan) warnings() []string {
	var warnings []string
	if n := p.relocation.GoneVersions; n > 0 {
		warnings = append(warnings, fmt.Sprintf("The copy lacks %s that the metadata log names, but that the table "+
			"no longer has either", plan.Count(n, "metadata file")))
	}
	if p.relocation.BlocksOrphanRemoval {
		warnings = append(warnings, fmt.Sprintf("Delete %s after the copy: it lies in the table's location, "+
			"and orphan removal refuses to run while another table's metadata does", p.relocation.Staging))
	}
	return warnings
}
