package definition

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/kernel"
)

// checkUsable refuses a version of a table that Java could not load, or that Spark
// could not read or write. Every statement that defines a table passes its result through
// it. before is the version that the statement began with, and nil for a new table.
//
// A problem that the table had before does not count, so that a table from another
// engine can still be altered, and repaired one step at a time.
func checkUsable(before, after table.Metadata) error {
	known := map[string]bool{}
	if before != nil {
		if err := checkKeyKept(before, after); err != nil {
			return err
		}
		for _, problem := range allProblems(before) {
			known[problem.Error()] = true
		}
	}

	for _, problem := range allProblems(after) {
		if !known[problem.Error()] {
			return problem
		}
	}
	return nil
}

// checkKeyKept refuses to part a table from the key that its files are encrypted with.
func checkKeyKept(before, after table.Metadata) error {
	key, named := before.Properties()[catalog.EncryptionKeyID]
	inUse := named && catalog.HasEncryptionKeys(before)
	if inUse && after.Properties()[catalog.EncryptionKeyID] != key {
		return fault.Errorf(fault.ErrRefused,
			"cannot change or remove %s: the table's files could no longer be decrypted", catalog.EncryptionKeyID)
	}
	return nil
}

// problems collects what is wrong with a definition.
type problems []error

func (p *problems) addf(format string, args ...any) {
	*p = append(*p, fault.Errorf(fault.ErrInvalid, format, args...))
}

func allProblems(m table.Metadata) problems {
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
var metadataColumns = []string{
	"_file", "_pos", "_deleted", "_spec_id", "_partition", "_row_id", "_last_updated_sequence_number",
}

func columnProblems(schema *iceberg.Schema) problems {
	var found problems
	for _, f := range schema.Fields() {
		if slices.Contains(metadataColumns, f.Name) {
			found.addf("%s is the name of one of Iceberg's metadata columns, so Spark could not read it; "+
				"choose another", f.Name)
		}
	}

	fields, _ := iceberg.IndexByID(schema) // It fails only for a nil schema.
	for _, id := range slices.Sorted(maps.Keys(fields)) {
		f := fields[id]
		if f.Name == "" {
			found.addf("a column has no name; give it one")
		}
		if s, ok := f.Type.(*iceberg.StructType); ok && len(s.FieldList) == 0 {
			found.addf("%s is a struct without fields, which Parquet cannot store; give it a field", f.Name)
		}
	}
	return found
}

// columnNameProblems finds paths that differ only in letter case. Spark looks
// names up in lower case, and then finds no column of the table at all.
func columnNameProblems(schema *iceberg.Schema) problems {
	ids, err := iceberg.IndexByName(schema)
	if err != nil {
		return problems{errBadColumns(err)}
	}

	var found problems
	seen := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(ids)) {
		lower := strings.ToLower(name)
		if other, taken := seen[lower]; taken && ids[other] != ids[name] {
			found.addf("the columns %s and %s differ only in letter case; rename one", other, name)
		}
		seen[lower] = name
	}
	return found
}

// specProblems looks at the earlier partition specs too, since Java binds them all to
// the current schema when it loads a table.
func specProblems(m table.Metadata) problems {
	schema := m.CurrentSchema()
	var found problems
	for _, spec := range m.PartitionSpecs() {
		for _, f := range spec.Fields() {
			source, exists := schema.FindFieldByID(f.SourceID())
			if !exists {
				continue
			}
			if _, nested := source.Type.(iceberg.NestedType); nested {
				found.addf("cannot partition by %s, which is a struct, array or map", source.Name)
			}
			column, taken := schema.FindFieldByName(f.Name)
			if taken && !slices.Contains(f.SourceIDs, column.ID) {
				found.addf("a column would have the name of the partition field %s, which the table has or once had, "+
					"and Spark could not load the table; give one of them another name", f.Name)
			}
		}
	}
	return found
}

// partitionNameProblems finds names that occur twice among all the partition fields that a
// table has had. Java puts those fields in one struct, each under its name in the newest spec.
func partitionNameProblems(m table.Metadata) problems {
	byID := func(a, b iceberg.PartitionSpec) int { return cmp.Compare(a.ID(), b.ID()) }
	oldestFirst := slices.SortedFunc(slices.Values(m.PartitionSpecs()), byID)
	names := map[int]string{}
	for _, spec := range oldestFirst {
		for _, f := range spec.Fields() {
			if _, exists := m.CurrentSchema().FindFieldByID(f.SourceID()); exists {
				names[f.FieldID] = strings.ToLower(f.Name)
			}
		}
	}

	var found problems
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Values(names)) {
		if seen[name] {
			found = append(found, errPartitionNameTaken(name))
		}
		seen[name] = true
	}
	return found
}

func orderProblems(schema *iceberg.Schema, order table.SortOrder) problems {
	var found problems
	for _, f := range order.Fields() {
		if f.Transform.Equals(iceberg.VoidTransform{}) {
			found.addf("cannot sort by void, with which Spark could not write the table; leave that term out")
		}
		if inCollection(schema, f.SourceID()) {
			name, _ := schema.FindColumnName(f.SourceID())
			found.addf("cannot sort by %s, which is inside an array or map", name)
		}
	}
	return found
}

// propertyProblems finds the properties with which Java's readers, writers or commits would fail.
func propertyProblems(m table.Metadata) problems {
	properties := m.Properties()
	var found problems
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if err := checkJavaProperty(m, key, properties[key]); err != nil {
			found = append(found, err)
		} else if err := kernel.CheckProperty(properties, key, m.CurrentSchema()); err != nil {
			found = append(found, err)
		}
	}
	return found
}
