package procedures

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/nested"
	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/storage"
)

func init() { declare(computeTableStats()) }

// statisticsSnapshotParam names the snapshot that gets statistics.
var statisticsSnapshotParam = Param{
	Name:    "snapshot_id",
	Type:    Long,
	Default: "the current snapshot",
	Help:    "The snapshot to describe.",
}

// noSnapshot is the reason why a table without a snapshot gets no statistics.
const noSnapshot = "the table has no snapshot yet, and statistics belong to one"

func computeTableStats() *Procedure {
	return &Procedure{
		Name: "compute_table_stats",
		Help: "Estimates the number of distinct values in each column, for the query planners of Spark and Trino. " +
			"It reads all rows of a snapshot, and replaces the sketches that this has.",
		Access: Alters,
		job:    true,
		Params: []Param{
			tableParam,
			statisticsSnapshotParam,
			{
				Name:    "columns",
				Type:    StringArray,
				Default: "all top-level columns of a primitive type",
				Help:    "The columns to describe. `a.b` is a field of a struct.",
			},
		},
		Columns: []Column{{Name: "statistics_file", Type: String, Nullable: true}},
		Explain: []Column{
			{Name: "snapshot_id", Type: Long},
			{Name: "columns", Type: String},
			{Name: "data_files", Type: Int},
			{Name: "input_bytes", Type: Long},
			{Name: "reason", Type: String},
		},
		Planner: planTableStats,
	}
}

func planTableStats(ctx context.Context, env Env, args Args) (Plan, error) {
	names, given := args["columns"].([]string)
	if given && len(names) == 0 {
		return nil, fault.Errorf(fault.ErrInvalid, "columns is empty; name some, or leave it out")
	}
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	id, ok := snapshotToDescribe(t, args)
	if !ok {
		return idlePlan(noSnapshot), nil
	}
	past, err := t.At(id)
	if err != nil {
		return nil, err
	}

	request := storage.SketchRequest{Snapshot: id}
	if given {
		request.Fields, err = namedFields(past, names)
	} else {
		request.Fields, err = defaultFields(past)
	}
	if err != nil {
		return nil, err
	}
	for f := range t.Metadata().Statistics() {
		if f.SnapshotID == id {
			request.Earlier = &f
		}
	}

	return newSketchPlan(ctx, env, t, request, "all rows that are not deleted are read")
}

// snapshotToDescribe returns the id of the snapshot that a call means, unless the table has none.
func snapshotToDescribe(t *storage.Table, args Args) (id int64, ok bool) {
	if id, given := args[statisticsSnapshotParam.Name].(int64); given {
		return id, true
	}
	if current := t.Metadata().CurrentSnapshot(); current != nil {
		return current.SnapshotID, true
	}
	return 0, false
}

// defaultFields returns the ids of a snapshot's columns that can be sketched, and that the table still has.
func defaultFields(past *storage.Table) ([]int, error) {
	var ids []int
	for _, f := range past.Schema().Fields() {
		_, remains := past.Metadata().CurrentSchema().FindFieldByID(f.ID)
		if remains && storage.Sketchable(f.Type) {
			ids = append(ids, f.ID)
		}
	}
	if len(ids) == 0 {
		return nil, fault.Errorf(fault.ErrInvalid,
			"%s has no top-level column of a primitive type; name fields of its structs in columns", past.Name())
	}
	return ids, nil
}

// namedFields returns the ids of some columns of a snapshot, each once.
func namedFields(past *storage.Table, names []string) ([]int, error) {
	var ids []int
	for _, name := range names {
		id, err := sketchableField(past, name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// sketchableField finds a column by the name that it has in the snapshot, as Spark does, or else by its present name.
func sketchableField(past *storage.Table, name string) (int, error) {
	current := past.Metadata().CurrentSchema()
	f, ok := findField(name, past.Schema(), current)
	if !ok {
		var choices []string
		for _, f := range current.Fields() {
			choices = append(choices, f.Name)
		}
		return 0, fault.Errorf(fault.ErrNoColumn,
			"%s has no column %q%s", past.Name(), name, suggest.Nearest(name, choices))
	}

	_, existed := past.Schema().FindFieldByID(f.ID)
	_, remains := current.FindFieldByID(f.ID)
	path, _ := nested.Path(past.Schema().Fields(), f.ID)
	var problem string
	switch {
	case !existed:
		problem = "it was added after the snapshot; try again after the next write"
	case !remains:
		problem = "it has been dropped"
	case path == nil:
		problem = "it is inside a list or a map"
	case !storage.Sketchable(f.Type):
		problem = fmt.Sprintf("values of its type, %s, are not counted", f.Type.Type())
	default:
		return f.ID, nil
	}
	return 0, fault.Errorf(fault.ErrInvalid, "column %q can have no statistics: %s", name, problem)
}

// findField looks for a name in some schemas, and then for one that differs only in letter case.
func findField(name string, schemas ...*iceberg.Schema) (iceberg.NestedField, bool) {
	for _, schema := range schemas {
		if f, ok := schema.FindFieldByName(name); ok {
			return f, true
		}
	}
	for _, schema := range schemas {
		if f, ok := schema.FindFieldByNameCaseInsensitive(name); ok {
			return f, true
		}
	}
	return iceberg.NestedField{}, false
}
