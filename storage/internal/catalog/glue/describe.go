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

const longestDescription = 2048

// Lake Formation grants access to these as it does to the table's location.
var pathKeys = []string{table.WriteDataPathKey, table.WriteMetadataPathKey, "write.object-storage.path", "write.folder-storage.path"}

// input returns all of a table that can be written. An update clears what it omits.
func input(t *types.Table) *types.TableInput {
	return &types.TableInput{
		Description: t.Description, LastAccessTime: t.LastAccessTime, LastAnalyzedTime: t.LastAnalyzedTime, Owner: t.Owner,
		Parameters: t.Parameters, PartitionKeys: t.PartitionKeys, Retention: t.Retention, StorageDescriptor: t.StorageDescriptor,
		TableType: t.TableType, ViewExpandedText: t.ViewExpandedText, ViewOriginalText: t.ViewOriginalText,
	}
}

// describe makes a Glue table point at a state, and show what Java would show of it.
func describe(in *types.TableInput, state catalog.State) {
	m := state.Metadata
	in.Parameters = hivetable.Point(in.Parameters, state.Location)
	if comment, ok := m.Properties()["comment"]; ok {
		in.Description = aws.String(hivetable.Clip(comment, longestDescription))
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

// columns lists those of the current schema and then of earlier ones, which Lake
// Formation needs for time travel. What people have added to a column in Glue stays.
func columns(m table.Metadata, before []types.Column) (all []types.Column) {
	old := map[string]types.Column{}
	for _, c := range slices.Backward(before) {
		old[strings.ToLower(aws.ToString(c.Name))] = c
	}
	listed := map[string]bool{}
	for i, schema := range append([]*iceberg.Schema{m.CurrentSchema()}, m.Schemas()...) {
		for _, f := range schema.Fields() {
			folded := strings.ToLower(f.Name)
			if listed[folded] {
				continue
			}
			listed[folded] = true
			parameters := map[string]string{}
			maps.Copy(parameters, old[folded].Parameters)
			parameters["iceberg.field.id"] = strconv.Itoa(f.ID)
			parameters["iceberg.field.optional"] = strconv.FormatBool(!f.Required)
			parameters["iceberg.field.current"] = strconv.FormatBool(i == 0)
			all = append(all, types.Column{
				Name: &f.Name, Type: aws.String(hivetable.TypeName(f.Type, javaName)), Parameters: parameters,
				Comment: cmp.Or(optional(hivetable.Comment(f.Doc)), old[folded].Comment),
			})
		}
	}
	return all
}

// javaName is what Java writes for a type that Hive does not have.
func javaName(t iceberg.Type) string {
	switch t.(type) {
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return "timestamp_nano"
	}
	name, _, _ := strings.Cut(t.String(), "(")
	return name
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
