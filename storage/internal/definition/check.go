package definition

import (
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
)

// Check refuses a version of a table that Java could not load, or that Spark
// could not read or write. Every statement that defines a table passes its result through
// it. before is the version that the statement began with, and nil for a new table.
//
// A problem that the table had before does not count, so that a table from another
// engine can still be altered, and repaired one step at a time.
func Check(before, after table.Metadata) error {
	known := map[string]bool{}
	if before != nil {
		if err := checkKeyKept(before, after); err != nil {
			return err
		}
		for _, problem := range definitionProblems(before) {
			known[problem.Error()] = true
		}
	}
	for _, problem := range definitionProblems(after) {
		if !known[problem.Error()] {
			return problem
		}
	}
	return nil
}

func definitionProblems(m table.Metadata) []error {
	schema := m.CurrentSchema()
	return slices.Concat(
		columnProblems(schema),
		columnNameProblems(schema),
		specProblems(m),
		partitionNameProblems(m),
		orderProblems(schema, m.SortOrder()),
		propertyProblems(m),
	)
}

// metadataColumns are the names that Spark reads as Iceberg's own columns, and never as a table's.
var metadataColumns = []string{"_file", "_pos", "_deleted", "_spec_id", "_partition", "_row_id", "_last_updated_sequence_number"}

func columnProblems(schema *iceberg.Schema) (problems []error) {
	for _, f := range schema.Fields() {
		if slices.Contains(metadataColumns, f.Name) {
			problems = append(problems, fault.Errorf(fault.ErrInvalid, "%s is the name of one of Iceberg's metadata columns, so Spark could not read it; choose another", f.Name))
		}
	}
	fields, _ := iceberg.IndexByID(schema) // It fails only for a nil schema.
	for _, id := range slices.Sorted(maps.Keys(fields)) {
		f := fields[id]
		if f.Name == "" {
			problems = append(problems, fault.Errorf(fault.ErrInvalid, "a column has no name; give it one"))
		}
		if s, ok := f.Type.(*iceberg.StructType); ok && len(s.FieldList) == 0 {
			problems = append(problems, fault.Errorf(fault.ErrInvalid, "%s is a struct without fields, which Parquet cannot store; give it a field", f.Name))
		}
	}
	return problems
}

// columnNameProblems finds paths that differ only in letter case. Spark looks
// names up in lower case, and then finds no column of the table at all.
func columnNameProblems(schema *iceberg.Schema) (problems []error) {
	ids, err := iceberg.IndexByName(schema)
	if err != nil {
		return []error{fault.Errorf(fault.ErrInvalid, "the columns are not valid: %w", err)}
	}
	seen := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(ids)) {
		lower := strings.ToLower(name)
		if other, taken := seen[lower]; taken && ids[other] != ids[name] {
			problems = append(problems, fault.Errorf(fault.ErrInvalid, "the columns %s and %s differ only in letter case; rename one", other, name))
		}
		seen[lower] = name
	}
	return problems
}

// specProblems looks at the earlier specs too, since Java binds them all to the current schema when it loads a table.
func specProblems(m table.Metadata) (problems []error) {
	schema := m.CurrentSchema()
	for _, spec := range m.PartitionSpecs() {
		for _, f := range spec.Fields() {
			source, exists := schema.FindFieldByID(f.SourceID())
			if !exists {
				continue
			}
			if _, nested := source.Type.(iceberg.NestedType); nested {
				problems = append(problems, fault.Errorf(fault.ErrInvalid, "cannot partition by %s, which is a struct, array or map", source.Name))
			}
			column, taken := schema.FindFieldByName(f.Name)
			if taken && !slices.Contains(f.SourceIDs, column.ID) {
				problems = append(problems, fault.Errorf(fault.ErrInvalid,
					"a column would have the name of the partition field %s, which the table has or once had, and Spark could not load the table; give one of them another name", f.Name))
			}
		}
	}
	return problems
}

// partitionNameProblems finds namesakes among all the partition fields that a table
// has had. Java puts them in one struct, each under its name in the newest spec.
func partitionNameProblems(m table.Metadata) (problems []error) {
	specs := slices.SortedFunc(slices.Values(m.PartitionSpecs()), func(a, b iceberg.PartitionSpec) int { return a.ID() - b.ID() })
	names := map[int]string{}
	for _, spec := range specs {
		for _, f := range spec.Fields() {
			if _, exists := m.CurrentSchema().FindFieldByID(f.SourceID()); exists {
				names[f.FieldID] = strings.ToLower(f.Name)
			}
		}
	}
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Values(names)) {
		if seen[name] {
			problems = append(problems, fault.Errorf(fault.ErrInvalid, "another partition field has or had the name %s; give this one another with AS", name))
		}
		seen[name] = true
	}
	return problems
}

func orderProblems(schema *iceberg.Schema, order table.SortOrder) (problems []error) {
	for _, f := range order.Fields() {
		if f.Transform.Equals(iceberg.VoidTransform{}) {
			problems = append(problems, fault.Errorf(fault.ErrInvalid, "cannot sort by void, with which Spark could not write the table; leave that term out"))
		}
		if slices.ContainsFunc(ancestors(schema, f.SourceID()), isCollection) {
			name, _ := schema.FindColumnName(f.SourceID())
			problems = append(problems, fault.Errorf(fault.ErrInvalid, "cannot sort by %s, which is inside an array or map", name))
		}
	}
	return problems
}
