package glue

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/catalog/hivetable"
)

const maxDescriptionBytes = 2048

// pathKeys are the table properties that may put files outside the table's location. Lake
// Formation, AWS's access control for Glue, must be told of those folders to grant access to them.
var pathKeys = []string{
	table.WriteDataPathKey,
	table.WriteMetadataPathKey,
	"write.object-storage.path",
	"write.folder-storage.path",
}

// asInput returns all of a table that can be written, since an update clears what it omits.
func asInput(t *types.Table) *types.TableInput {
	return &types.TableInput{
		Description:       t.Description,
		LastAccessTime:    t.LastAccessTime,
		LastAnalyzedTime:  t.LastAnalyzedTime,
		Owner:             t.Owner,
		Parameters:        t.Parameters,
		PartitionKeys:     t.PartitionKeys,
		Retention:         t.Retention,
		StorageDescriptor: t.StorageDescriptor,
		TableType:         t.TableType,
		ViewExpandedText:  t.ViewExpandedText,
		ViewOriginalText:  t.ViewOriginalText,
	}
}

// describe makes a Glue table point at a state, and copies into it what Java would
// copy: the comment, the folders and the columns.
func describe(in *types.TableInput, state catalog.State) {
	m := state.Metadata
	in.Parameters = hivetable.Point(in.Parameters, state.Location)
	if comment, ok := m.Properties()["comment"]; ok {
		in.Description = aws.String(hivetable.Clip(comment, maxDescriptionBytes))
	}

	var d types.StorageDescriptor
	if in.StorageDescriptor != nil {
		d = *in.StorageDescriptor
	}
	d.Location = aws.String(m.Location())
	d.Columns = columns(m, d.Columns)
	for _, key := range pathKeys {
		if dir := m.Properties()[key]; dir != "" && !slices.Contains(d.AdditionalLocations, dir) {
			d.AdditionalLocations = append(d.AdditionalLocations, dir)
		}
	}
	in.StorageDescriptor = &d
}

// columns lists the columns of the current schema, and then those that only earlier schemas
// have, which Lake Formation needs for time travel. before is what Glue has now.
func columns(m table.Metadata, before []types.Column) []types.Column {
	old := map[string]types.Column{}
	for _, c := range slices.Backward(before) { // so that the first of two with one name wins
		old[strings.ToLower(aws.ToString(c.Name))] = c
	}

	var all []types.Column
	listed := map[string]bool{}
	schemas := append([]*iceberg.Schema{m.CurrentSchema()}, m.Schemas()...)
	for i, schema := range schemas {
		for _, f := range schema.Fields() {
			name := strings.ToLower(f.Name)
			if listed[name] {
				continue
			}
			listed[name] = true
			all = append(all, column(f, i == 0, old[name]))
		}
	}
	return all
}

// column describes a field. It keeps the parameters and the comment that people have added to old in Glue.
func column(f iceberg.NestedField, current bool, old types.Column) types.Column {
	parameters := map[string]string{}
	maps.Copy(parameters, old.Parameters)
	parameters["iceberg.field.id"] = strconv.Itoa(f.ID)
	parameters["iceberg.field.optional"] = strconv.FormatBool(!f.Required)
	parameters["iceberg.field.current"] = strconv.FormatBool(current)

	return types.Column{
		Name:       &f.Name,
		Type:       aws.String(hivetable.TypeName(f.Type, javaName)),
		Parameters: parameters,
		Comment:    cmp.Or(optional(hivetable.Comment(f.Doc)), old.Comment),
	}
}

// javaName returns what Java writes for a type that Hive does not have.
func javaName(t iceberg.Type) string {
	switch t.(type) {
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return "timestamp_nano"
	}
	name, _, _ := strings.Cut(t.String(), "(")
	return name
}

// optional returns nil for "", so that the SDK leaves the field out of the request.
func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
